import io

import PIL.Image
import PIL.ImageCms
import PIL.PngImagePlugin
import pytest
from korean_blog import encode_image, make_photo
from PIL.ExifTags import IFD, Base

from vernacorpus_curation.interleaved.decode import decode_image
from vernacorpus_curation.readers.record import Record

SECRET = b"Jan Kowalski"
ICC_PROFILE = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
# An APP13 segment with the IPTC field for the author.
IPTC_PAYLOAD = b"Photoshop 3.0\x008BIM\x04\x04\x00\x00\x00\x00\x00\x11\x1c\x02\x50\x00\x0c" + SECRET + b"\x00"
IPTC_SEGMENT = b"\xff\xed" + (len(IPTC_PAYLOAD) + 2).to_bytes(2) + IPTC_PAYLOAD


def decode_bytes(data):
    return decode_image("https://a.example/a", Record("byte 0", body=data))


def make_tagged_image(image_format, orientation, **options):
    exif = PIL.Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Artist: SECRET.decode()})
    exif[IFD.Exif] = {Base.BodySerialNumber: SECRET.decode()}
    exif[IFD.GPSInfo] = {1: "N", 2: (37.0, 33.0, 0.0)}
    png_text = PIL.PngImagePlugin.PngInfo()
    png_text.add_text("Author", SECRET)
    png_text.add_itxt("XML:com.adobe.xmp", SECRET)
    options |= {"exif": exif, "xmp": SECRET, "comment": SECRET, "pnginfo": png_text, "icc_profile": ICC_PROFILE}
    data = encode_image(make_photo(1, (90, 60)), image_format, **options)
    if image_format in ("JPEG", "MPO"):
        data = data[:2] + IPTC_SEGMENT + data[2:]
    return data + SECRET


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("image_format", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"progressive": True, "restart_marker_blocks": 2}),
        ("MPO", {"save_all": True, "append_images": [make_photo(2, (90, 60))]}),
        ("PNG", {}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
        ("AVIF", {"speed": 10}),
    ],
)
def test_metadata_is_removed_and_pixels_orientation_and_profile_stay(image_format, options, orientation):
    data = make_tagged_image(image_format, orientation, **options)
    assert data.count(SECRET) >= 2
    decoded = decode_bytes(data)
    assert SECRET not in decoded.data
    image = PIL.Image.open(io.BytesIO(decoded.data))
    assert image.tobytes() == PIL.Image.open(io.BytesIO(data)).tobytes()
    assert dict(image.getexif()) == ({Base.Orientation: 6} if orientation == 6 else {})
    assert image.info["icc_profile"] == ICC_PROFILE
    assert not image.info.get("xmp")
    assert (decoded.width, decoded.height) == ((60, 90) if orientation == 6 else (90, 60))
    assert decoded.format == image_format.lower().replace("mpo", "jpeg")


@pytest.mark.parametrize(
    ("image_format", "trailer"), [("AVIF", (len(SECRET) + 8).to_bytes(4) + b"mpvd" + SECRET), ("BMP", SECRET)]
)
def test_data_after_the_image_is_cut_off(image_format, trailer):
    data = encode_image(make_photo(1, (91, 60)), image_format)
    assert decode_bytes(data + trailer).data == data


def test_an_animated_gif_loses_its_comment_and_keeps_its_frames():
    frames = [make_photo(seed, (90, 60)) for seed in range(3)]
    data = encode_image(frames[0], "GIF", save_all=True, append_images=frames[1:], comment=SECRET, loop=0)
    decoded = decode_bytes(data)
    assert SECRET in data
    assert SECRET not in decoded.data
    image = PIL.Image.open(io.BytesIO(decoded.data))
    assert (image.n_frames, image.info["loop"]) == (3, 0)


def test_blank_and_transparent_images_are_dropped_and_sparse_ones_stay():
    transparent = make_photo(1).convert("RGBA")
    transparent.putalpha(0)
    assert decode_bytes(encode_image(transparent)).drop_reason == "blank"
    assert decode_bytes(encode_image(PIL.Image.new("RGB", (300, 200), "teal"), "JPEG")).drop_reason == "blank"
    for color in ("black", "white"):
        drawing = PIL.Image.new("RGBA", (300, 200))
        drawing.paste(color, (10, 100, 290, 101))
        assert decode_bytes(encode_image(drawing)).drop_reason is None
    deep_image = PIL.Image.linear_gradient("L").convert("I").point(lambda value: value * 200 + 1000).convert("I;16")
    assert decode_bytes(encode_image(deep_image)).drop_reason is None
