"""Photos that a viewer shows, though a plain decoder misreads or refuses them."""

import io
import re
import struct
import sys
import zlib

import numpy as np
import pillow_jxl  # noqa: F401  (it registers its encoder)
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFilter, ImageFont, PngImagePlugin

from tests.inputs.test_pictures import PHOTO, T, display_p3, error, saved
from tests.support.colours import HLG, P3, PQ, encoded, linear
from tests.support.running import vlmhost
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.inputs import avif_colour
from vlmhost.inputs.pictures import Picture, measure
from vlmhost.jobs.batch.sources import Sources


def decoded(data):
    return Picture("test", data).decode()


def lettering(*colours, opacity=255, **style):
    image = Image.new("RGBA", (300, 60 * len(colours)))
    for line, colour in enumerate(colours):
        font = ImageFont.load_default(44)
        ImageDraw.Draw(image).text((9, 60 * line), "HARBOR", colour, font, **style)
    image.putalpha(image.getchannel("A").point(lambda level: level * opacity // 255))
    return image


def window():
    """A screenshot of a white window, with its shadow."""
    image = Image.new("RGBA", (400, 300))
    ImageDraw.Draw(image).rectangle((40, 45, 360, 265), (0, 0, 0, 140))
    image = image.filter(ImageFilter.GaussianBlur(12))
    ImageDraw.Draw(image).rounded_rectangle((40, 40, 360, 260), 9, "white")
    return image


@pytest.mark.parametrize(
    ("image", "level"),
    [
        (lettering("white"), 0),
        (lettering("white").convert("LA"), 0),
        (lettering("white").quantize(), 0),
        (lettering("white", opacity=100), 0),
        (lettering("lightyellow", "red"), 0),
        (lettering("white", "black"), 128),
        (lettering("black"), 255),
        (lettering("black", stroke_width=1, stroke_fill="white"), 255),
        (lettering("white", stroke_width=2, stroke_fill="black"), 255),
        (window(), 255),
        (Image.new("RGBA", (9, 9)), 255),
    ],
)
def test_transparency_is_laid_on_what_shows_the_ink(image, level):
    ground = Image.new("RGBA", image.size, (level, level, level))
    assert error(saved(image, "PNG"), Image.alpha_composite(ground, image.convert("RGBA"))) < 0.1


def chunk(kind, data, crc=None):
    crc = zlib.crc32(kind + data) if crc is None else crc
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", crc)


def with_chunk(png, extra, at=33):
    return png[:at] + extra + png[at:]


def coded(kind, signal, space):
    """A file that names its colour space by codes alone."""
    primaries, transfer = space
    image = Image.fromarray(np.rint(signal * 255).astype(np.uint8))
    if kind == "PNG":
        return with_chunk(saved(image, "PNG"), chunk(b"cICP", bytes([*space, 0, 1])))
    if kind == "ICC":
        profile = display_p3() + b"cicp\0\0\0\0" + bytes([*space, 0, 1])
        return saved(image, "PNG", icc_profile=profile)
    if kind == "AVIF":
        data = saved(image, "AVIF", quality=100, subsampling="4:4:4")
        return re.sub(rb"(?s)colrnclx....", b"colrnclx" + bytes([0, primaries, 0, transfer]), data)
    import pillow_heif

    file, deep = io.BytesIO(), np.rint(signal * 65535).astype(np.uint16)
    pillow_heif.from_bytes("RGB;16", image.size, deep.tobytes()).save(
        file, quality=95, chroma=444, color_primaries=primaries, transfer_characteristics=transfer
    )
    return file.getvalue()


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "PNG"])
@pytest.mark.parametrize("space", [PQ, HLG, P3], ids=["PQ", "HLG", "P3"])
def test_a_colour_space_given_as_a_code(kind, space):
    vivid = PHOTO.point([*range(256), *(v // 2 for v in range(256)), *(v // 3 for v in range(256))])
    signal = encoded(linear(vivid), space)
    assert error(coded(kind, signal, (1, 13)), vivid) > 5
    assert error(coded(kind, signal, space), vivid) < 2


def test_hdr_that_only_a_profile_names():
    assert error(coded("ICC", encoded(linear(PHOTO), PQ), PQ), PHOTO) < 2


@pytest.mark.parametrize("space", [PQ, HLG], ids=["PQ", "HLG"])
def test_highlights_stay_apart_and_the_rest_stays_as_it_is(space):
    light = np.array([0.18, 1, 2, 4])[None, :, None] * np.ones((4, 4, 3))
    grey, white, brighter, brightest = np.asarray(
        decoded(coded("PNG", encoded(light, space), space))
    )[0, :, 0].tolist()
    assert grey == pytest.approx(118, abs=2)
    assert 220 < white < brighter - 8 < brightest - 16
    assert brightest == 255


HUGE = zlib.compress(b"<x/>" * 500_000)


@pytest.mark.parametrize("at", [33, -12], ids=["before", "after"])
@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + HUGE),
        chunk(b"zTXt", b"workflow\0\0" + HUGE),
        chunk(b"zTXt", b"note\0\0" + zlib.compress(bytes(1_000_000))) * 70,
        chunk(b"zTXt", b"note\0\7unknown method"),
        chunk(b"tEXt", b"Comment\0edited", crc=1),
        chunk(b"pHYs", bytes(9), crc=1),
        chunk(b"prVt", b"?", crc=1),
    ],
    ids=["xmp", "ztxt", "many", "method", "comment", "phys", "private"],
)
def test_a_pngs_optional_chunks_cannot_spoil_it(extra, at):
    exif = Image.Exif()
    exif[0x0112] = 3
    png = saved(PHOTO.transpose(T.ROTATE_180), "PNG", exif=exif)
    assert error(with_chunk(png, extra, at), PHOTO) == 0
    assert PngImagePlugin.MAX_TEXT_CHUNK == 1 << 20


def test_a_large_profile_in_a_png_still_applies():
    small, large = (
        decoded(saved(PHOTO, "PNG", icc_profile=display_p3() + bytes(padding))).tobytes()
        for padding in (0, 2_000_000)
    )
    assert small == large != PHOTO.tobytes()


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}], ids=str
)
def test_a_jpeg_without_its_end_marker_is_read_only_if_it_is_whole(options):
    data = saved(PHOTO, "JPEG", quality=90, **options)
    for cut in (1, 2):
        assert decoded(data[:-cut]).tobytes() == decoded(data).tobytes()
    between_parts = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", data)]
    for length in [*between_parts, *range(700, len(data) - 8, 499), len(data) - 8]:
        with pytest.raises(InputError, match="truncated"):
            decoded(data[:length])


def dng(image, orientation=1):
    """A thumbnail in the first directory, and a Bayer mosaic below it, as phones write them."""
    light = linear(image)
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    from_xyz = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    first = [
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
        (50721, "2i", 9, [each for value in from_xyz for each in (value, 10000)]),
        (50728, "2I", 3, (1, 1) * 3),
        (50778, "H", 1, 21),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 65535)]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(np.asarray(image.resize((18, 12))), subfiletype=1, subifds=1, extratags=first)
        tiff.write(np.rint(mosaic * 65535).astype(np.uint16), photometric=32803, extratags=pattern)
    return file.getvalue()


def test_a_raw_photo_is_developed():
    photo = PHOTO.copy()
    photo.paste("white", (0, 0, 40, 40))  # for the exposure to go by
    assert measure(dng(photo))[1] == photo.size
    assert error(dng(photo), photo) < 3
    assert error(dng(photo.transpose(T.ROTATE_90), orientation=6), photo) < 3
    with pytest.raises(InputError, match="truncated"):
        decoded(dng(photo)[:30_000])


@pytest.mark.parametrize("size", [(240, 160), (64, 64), (333, 17), (1025, 600)])
@pytest.mark.parametrize("use_container", [False, True])
def test_jpeg_xl(size, use_container):
    image = PHOTO.resize(size)
    data = saved(image, "JXL", lossless=True, effort=1, use_container=use_container)
    assert measure(data)[1] == size
    assert error(data, image) == 0
    with pytest.raises(InputError, match="truncated"):
        decoded(data[: len(data) // 2])


def test_a_huge_jpeg_xl_is_refused_from_its_header():
    square = 0b10 << 1 | 19_999 << 3 | 1 << 21
    with pytest.raises(InputError, match="256 megapixels"):
        Picture("test", b"\xff\x0a" + square.to_bytes(9, "little"))


@pytest.mark.parametrize(("module", "extra"), [("rawpy", "raw"), ("pillow_jxl", "jxl")])
def test_a_missing_decoder_is_named(monkeypatch, module, extra):
    data = dng(PHOTO) if extra == "raw" else saved(PHOTO, "JXL", effort=1)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"Cannot use test: .*pip install '\.\[{extra}\]'"):
        Picture("test", data)


@pytest.mark.parametrize(
    ("real", "typed", "remark"),
    [
        ("Screenshot at 9.41.00\u202fAM.png", "Screenshot at 9.41.00 AM.png", "U+202F"),
        ("Mum\u2019s/cat.png", "Mum's/cat.png", "U+2019"),
        ("cafe\u0301.png", "caf\u00e9.png", "U+0301"),
        ("IMG_1.JPG", "img_1.jpg", "Copy its name"),
    ],
)
def test_a_near_match_is_named(tmp_path, real, typed, remark):
    (tmp_path / real).parent.mkdir(exist_ok=True)
    (tmp_path / real).touch()
    with pytest.raises(InputError) as refusal:
        measure(tmp_path / typed)
    assert f"Did you mean {tmp_path / real}?" in str(refusal.value)
    assert remark in str(refusal.value)
    with pytest.raises(InputError, match="Check the path"):
        measure(tmp_path / "IMG_2.JPG")


def test_an_avifs_colours_are_those_of_its_primary_item():
    def box(kind, *parts):
        return struct.pack(">I", 8 + len(data := b"".join(parts))) + kind + data

    codes = (box(b"colr", b"nclx", struct.pack(">3HB", *space, 1, 0)) for space in (PQ, P3))
    items = box(b"ipma", bytes([0, 0, 0, 0, 0, 0, 0, 2]), bytes([0, 1, 1, 1, 0, 2, 1, 0x82]))
    properties = box(b"iprp", box(b"ipco", *codes), items)
    for primary, space in [(1, PQ), (2, P3), (3, None)]:
        meta = box(b"meta", bytes(4), box(b"pitm", bytes([0] * 5 + [primary])), properties)
        assert avif_colour.colour_space(box(b"ftyp", b"avif") + meta) == space


def test_a_folder_gives_its_photos_and_counts_the_rest(tmp_path):
    photos = ["a.MPO", "b.jpe", "c.dng", "d.jxl", "trip/e.jpg"]
    clutter = ["@eaDir/a.jpg/THUMB.jpg", "trip/#recycle/f.jpg", "$RECYCLE.BIN/S-1/g.jpg", ".h.txt"]
    for name in [*photos, *clutter, "i.mov", "trip/j.MOV", "k.aae", "notes", "out.jsonl"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for argument in (tmp_path, tmp_path / "**"):
        sources = Sources(None, Reporter())
        assert set(sources.find(str(argument))) == {str(tmp_path / name) for name in photos}
        skipped = sources.skipped([str(tmp_path / "out.jsonl")])
        assert skipped == {".mov": 2, ".aae": 1, "no extension": 1}
    assert sources.find(str(tmp_path / "trip/#recycle")) == [str(tmp_path / clutter[1])]


def test_a_batchs_summary_counts_what_it_skipped(tiny, tmp_path):
    PHOTO.save(tmp_path / "a.jpe", "JPEG")
    for name in ("b.xmp", "c.xmp", "d.aae"):
        (tmp_path / name).touch()
    done = vlmhost("batch", "--local", *tiny, tmp_path, "--out", "-").ok()
    assert len(done.records) == 1
    assert "Skipped 3 other files: 2 .xmp, 1 .aae." in done.stderr
