"""Pictures as people have them give the tiles of a plain sRGB PNG."""

import io
import struct
import warnings
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageDraw

from tests.support.running import CAT, peak_memory, vlmhost
from vlmhost import InputError
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.tiles import Preprocessing
from vlmhost.preprocess import make_tiles

pillow_heif.register_heif_opener()

PHOTO = Image.fromarray(np.asarray(Image.open(CAT).convert("RGB").resize((240, 160))))
GREY = PHOTO.convert("L")
SETTINGS = Preprocessing(90, 270, Image.Resampling.LANCZOS, 1, (0, 0, 0), (1, 1, 1))
T = Image.Transpose


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def error(data, expected):
    """The mean difference of the tiles, in levels of 255."""
    ours, plain = (
        np.stack([tile.pixels() for tile in make_tiles(image, SETTINGS, split=True).tiles])
        for image in (Picture("test", data).decode(), expected.convert("RGB"))
    )
    assert ours.shape == plain.shape
    return np.abs(ours - plain).mean()


@pytest.mark.parametrize(
    ("kind", "loss"), [("PNG", 0), ("TIFF", 0), ("JPEG", 2), ("WEBP", 2), ("AVIF", 2), ("HEIF", 2)]
)
@pytest.mark.parametrize(
    ("orientation", "stored"),
    list(
        enumerate(
            [
                None,
                T.FLIP_LEFT_RIGHT,
                T.ROTATE_180,
                T.FLIP_TOP_BOTTOM,
                T.TRANSPOSE,
                T.ROTATE_90,
                T.TRANSVERSE,
                T.ROTATE_270,
            ],
            1,
        )
    ),
)
def test_exif_orientations(kind, loss, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = PHOTO if stored is None else PHOTO.transpose(stored)
    quality = {"quality": 95} if loss else {}
    assert error(saved(image, kind, exif=exif.tobytes(), **quality), PHOTO) <= loss


def test_containers():
    other = {"save_all": True, "append_images": [PHOTO.transpose(T.ROTATE_180)]}
    assert error(saved(PHOTO, "BMP"), PHOTO) == 0
    assert error(saved(PHOTO, "TIFF", compression="tiff_lzw", **other), PHOTO) == 0
    assert error(saved(PHOTO, "WEBP", lossless=True, **other), PHOTO) == 0
    assert error(saved(PHOTO, "GIF", **other), PHOTO) < 3
    assert error(saved(PHOTO, "JPEG", quality=95, progressive=True), PHOTO) < 2
    assert error(saved(PHOTO, "MPO", quality=95, **other), PHOTO) < 2
    video = b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 400
    assert error(saved(PHOTO, "JPEG", quality=95) + video, PHOTO) < 2


@pytest.mark.parametrize("name", ["photo.png", "PHOTO.JPG", "photo", "照片 'x'.heic"])
def test_the_extension_does_not_matter(tmp_path, name):
    (tmp_path / name).write_bytes(saved(PHOTO, "BMP"))
    assert Picture.from_path(tmp_path / name).decode().tobytes() == PHOTO.tobytes()


def png_with(width, height, depth, colour_type, rows):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def test_modes_and_depths():
    for image in (GREY, PHOTO.convert("1"), PHOTO.quantize()):
        assert error(saved(image, "PNG"), image) == error(saved(image, "TIFF"), image) == 0
    assert error(saved(PHOTO.convert("CMYK"), "TIFF"), PHOTO) == 0
    assert error(saved(PHOTO.convert("CMYK"), "JPEG", quality=95), PHOTO) < 2
    deep = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
    assert error(saved(deep, "PNG"), GREY) == error(saved(deep, "TIFF"), GREY) == 0
    rows = [row.tobytes() for row in (np.asarray(PHOTO).astype(np.uint16) * 257).astype(">u2")]
    assert error(png_with(*PHOTO.size, 16, 2, rows), PHOTO) == 0


def display_p3():
    """The sRGB profile of littleCMS, with the primaries of Display P3 as adapted to D50."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.51512, 0.24120, -0.00105),
        b"gXYZ": (0.29198, 0.69225, 0.04189),
        b"bXYZ": (0.15710, 0.06657, 0.78407),
    }
    for tag, xyz in primaries.items():
        (at,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, at + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "D-P3".encode("utf-16-be"))


def test_display_p3_is_converted():
    vivid = PHOTO.point([*range(256), *(v // 2 for v in range(256)), *(v // 3 for v in range(256))])
    profile = display_p3()
    wide = ImageCms.profileToProfile(vivid, ImageCms.createProfile("sRGB"), io.BytesIO(profile))
    wide.info.clear()
    assert error(saved(wide, "PNG"), vivid) > 5
    assert error(saved(wide, "PNG", icc_profile=profile), vivid) < 0.5
    full_colour = {"quality": 95, "subsampling": 0, "chroma": 444}
    for kind in ("JPEG", "HEIF"):
        assert error(saved(wide, kind, icc_profile=profile, **full_colour), vivid) < 2
    assert error(saved(wide, "HEIF", color_primaries=12, **full_colour), vivid) < 2


def test_black_text_on_a_transparent_ground_stays_readable():
    ink = Image.new("L", (120, 60))
    ImageDraw.Draw(ink).text((5, 5), "Total: 42", fill=255)
    ink = ink.point(lambda level: 255 * (level > 127))
    on_white, black = ink.point(lambda level: 255 - level), Image.new("L", ink.size)
    palette = Image.frombytes("P", ink.size, ink.point(lambda level: level // 255).tobytes())
    palette.putpalette([0, 0, 0, 0, 0, 1])
    assert error(saved(Image.merge("RGBA", [black] * 3 + [ink]), "PNG"), on_white) == 0
    assert error(saved(Image.merge("LA", [black, ink]), "PNG"), on_white) == 0
    assert error(saved(palette, "PNG", transparency=0), on_white) < 0.1
    assert error(saved(palette, "GIF", transparency=0), on_white) < 0.1


@pytest.mark.parametrize("size", [(1, 1), (10000, 1), (1080, 20000)])
@pytest.mark.parametrize("split", [False, True])
def test_extreme_shapes(session, size, split):
    assert session.ask("?", [Image.new("RGB", size, "red")], split=split, max_tokens=1).text


@pytest.mark.slow
def test_a_200_megapixel_photo_takes_under_2_gb(model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = PHOTO.resize((16320, 12240), Image.Resampling.NEAREST)
    photo.save(tmp_path / "huge.jpg", exif=exif, icc_profile=display_p3())
    del photo
    command = ["preprocess", tmp_path / "huge.jpg", "-m", model, "--out", tmp_path / "out.npy"]
    assert peak_memory(*command) < 2e9
    assert np.load(tmp_path / "out.npy").shape == (1, 3, 90, 90)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"])
@pytest.mark.parametrize("share", [0.002, 0.5, 0.9])
def test_a_truncated_picture_is_refused(kind, share):
    data = saved(PHOTO, kind)
    with pytest.raises(InputError, match=r"Cannot use cut\.img: it is (truncated|not a picture)"):
        Picture("cut.img", data[: int(len(data) * share)]).decode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n", "damaged PDF"),
        (b"\0\0\0\x18ftypisom" + bytes(99), "a video"),
        (b"<html>404</html>", "not a picture"),
        (saved(PHOTO, "EPS"), "not a picture"),  # Pillow would start Ghostscript
        (png_with(16001, 16000, 8, 2, []), "256 megapixels"),
        (png_with(2**31 - 1, 2**31 - 1, 8, 2, []), "256 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused_from_its_header(tmp_path, data, cause):
    (tmp_path / "x.jpg").write_bytes(data)
    with pytest.raises(InputError, match=rf"x\.jpg: .*{cause}"):
        Picture.from_path(tmp_path / "x.jpg")


def test_a_folder_a_huge_file_and_an_unreadable_one(tmp_path):
    with pytest.raises(InputError, match="it is a folder"):
        Picture.from_path(tmp_path)
    path = tmp_path / "x.png"
    with path.open("wb") as file:
        file.write(CAT.read_bytes())
        file.truncate(512_000_001)
    with pytest.raises(InputError, match="512 MB"):
        Picture.from_path(path)
    path.chmod(0)
    unprivileged = ["unshare", "--user"]
    vlmhost("ask", "-i", path, prefix=unprivileged).refused(2, path, "Permission denied")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "GIF", "AVIF", "HEIF"])
def test_pillows_limit_on_pixels_is_neither_applied_nor_changed(kind, monkeypatch):
    data = saved(PHOTO, kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(warnings, "catch_warnings", None)  # it is not safe on threads
    assert Picture("test", data).decode().size == PHOTO.size
    assert Image.MAX_IMAGE_PIXELS == 1000


def test_broken_metadata_is_passed_over_without_a_word(ask, tmp_path):
    exif = b"Exif\0\0II*\0\x08\0\0\0\x09\0" + bytes(5)  # nine entries are promised
    (tmp_path / "x.jpg").write_bytes(saved(PHOTO, "JPEG", exif=exif))
    with pytest.warns(UserWarning, match="EXIF"):
        Image.open(tmp_path / "x.jpg").getexif()
    assert ask("-q", "-i", tmp_path / "x.jpg", "--choices=a,b").ok().stderr == ""
