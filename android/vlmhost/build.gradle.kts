plugins {
    id("com.android.library")
}

// The command that builds the native libraries. Give another with -Pvlmhost.command=PATH.
val command = providers.gradleProperty("vlmhost.command").getOrElse("vlmhost")
val nativeFolder = layout.buildDirectory.dir("native")

val nativeLibraries = tasks.register<Sync>("nativeLibraries") {
    into(nativeFolder)
    for ((abi, target) in mapOf("arm64-v8a" to "android-arm64", "x86_64" to "android-x86_64")) {
        val built = providers.exec { commandLine(command, "build", "--library", "--target", target) }
        from(built.standardOutput.asText.map { it.trim() }) { into(abi) }
    }
}
tasks.named("preBuild") { dependsOn(nativeLibraries) }

android {
    namespace = "vlmhost.library"
    compileSdk = 35
    defaultConfig {
        minSdk = 28
        consumerProguardFiles("consumer-rules.pro")
    }
    sourceSets.getByName("main").jniLibs.srcDir(nativeFolder.get().asFile)
}
