"""Whether print can be read. Nothing is downloaded to find out."""

from collections.abc import Iterator

from vlmhost.jobs.doctor.check import Check


def readiness() -> Iterator[Check]:
    from vlmhost.text_layer.ocr import files, network
    from vlmhost.text_layer.ocr.engine import Engine

    network.check_runtime()
    if models := files.at_hand():
        Engine(models, threads=1)
        yield Check("ocr", "ok", "PP-OCRv6 small is ready")
    else:
        yield Check("ocr", "ok", "its models, 31 MB, are downloaded when print is first read")
