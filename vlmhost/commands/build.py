from pathlib import Path

import click

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, write


@click.command("build")
@click.option(
    "--target",
    type=click.Choice(defaults.TARGETS),
    default="host",
    show_default=True,
    help="android-* has the GPU, and needs files of the NDK. static-* is CPU-only.",
)
@click.option(
    "--library",
    is_flag=True,
    help="Build the library for apps instead. Its header is put beside it.",
)
@click.option(
    "--ndk-terms",
    type=click.Choice(["accept", "decline"]),
    help="Whether you accept Google's terms, so that the NDK may be downloaded. It is remembered.",
)
@click.option(
    "--ndk-zip",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Take the NDK's files from this zip, and keep them for later builds.",
)
@click.option(
    "--qnn-terms",
    type=click.Choice(["accept", "decline"]),
    help="Whether you accept Qualcomm's terms. It is remembered, and accept downloads the "
    "libraries for a phone's NPU.",
)
@click.option(
    "--qnn-libraries",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    metavar="PATH",
    help="Take the NPU's libraries from this folder, .aar or .zip, and keep them. Repeat it for "
    "each one.",
)
@options.console
def command(
    target: str,
    library: bool,
    ndk_terms: str | None,
    ndk_zip: Path | None,
    qnn_terms: str | None,
    qnn_libraries: tuple[Path, ...],
    console: Console,
) -> None:
    """Build the runner, and print its path.

    \b
      vlmhost build
      vlmhost build --target android-arm64 --ndk-terms accept
      vlmhost build --library --target android-arm64

    The other commands build what they need by themselves. This one also tries again what failed
    for them.
    """
    from vlmhost.accelerators import android, android_packages
    from vlmhost.build import ndk, plan

    if library and target.startswith("static-"):
        instead = target.replace("static", "android")
        raise InputError(
            f"{target} has no shared libraries. Give --target {instead} for an app, "
            "or host for this computer."
        )
    accepted = None if ndk_terms is None else ndk_terms == "accept"
    if accepted is not None:
        ndk.CONSENT.remember(accepted)
    if ndk_zip:
        ndk.import_sysroot(ndk_zip, console)
    if qnn_terms:
        android_packages.CONSENT.remember(qnn_terms == "accept")
    if qnn_libraries:
        android.import_libraries(qnn_libraries, console)
    elif qnn_terms == "accept":
        android.download_libraries(console)
    build = plan.build_exactly(target, console, accepted=accepted, for_library=library)
    write(f"{build.library() if library else build.path}\n")
