"""The Java API on a desktop JVM, which checks each call of JNI."""

from pathlib import Path

import pytest
from PIL import Image

from tests.conftest import SMALL
from tests.support import native
from tests.support.running import CAT, ROOT, vlmhost
from tests.support.standalone import host_build, real_model
from vlmhost import Session

SOURCES = ROOT / "android/vlmhost/src/main/java/vlmhost"


@pytest.mark.slow
def test_with_real_weights(tmp_path):
    portable = [each for each in SOURCES.iterdir() if each.name != "Android.java"]
    strict = ["javac", "-Xlint:all,-options,-try", "-Werror", "-d", tmp_path, "-cp", tmp_path]
    native.run([*strict, "--release", "8", *portable])  # as Android's toolchain takes it
    native.run([*strict, Path(__file__).with_name("ApiTest.java")])

    model, cat = real_model(SMALL), Image.open(CAT).convert("RGB")
    (tmp_path / "cat.rgb").write_bytes(cat.tobytes())
    library = f"-Djava.library.path={host_build().library().parent}"
    heap = ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-Xint"]  # the JVM's own memory stays flat
    java = ["java", "-ea", "-Xcheck:jni", *heap, library, "-cp", tmp_path, "ApiTest"]
    done = vlmhost(model, tmp_path / "cat.rgb", *cat.size, program=java).ok()

    with Session(model, local=True, backend="cpu", text_layer=False) as session:
        first = session.ask("What is this? 🐈", [CAT], max_tokens=24)
        second = session.ask("Repeat this exactly: 😀 café 猫", max_tokens=24)
        expected = "".join(f"{each.prompt_tokens} {each.text}\0" for each in (first, second))
    assert (done.stdout, done.stderr) == (expected, "")  # -Xcheck:jni warns on both
