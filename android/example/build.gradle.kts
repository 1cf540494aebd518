plugins {
    id("com.android.application")
    id("org.jetbrains.kotlin.android")
}

android {
    namespace = "vlmhost.example"
    compileSdk = 35
    defaultConfig {
        minSdk = 28
        targetSdk = 35
    }
    androidResources.noCompress += "gguf" // so that the model can be mapped
    kotlinOptions.jvmTarget = "1.8"
}

dependencies {
    implementation(project(":vlmhost"))
}
