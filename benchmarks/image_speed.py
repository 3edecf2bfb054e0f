"""Measures images a second and peak memory of `curate` and `mix` for an interleaved corpus, on one core.

    python benchmarks/image_speed.py [DATA] [--images 20000]

Each Korean page has four distinct JPEG photos of 1024×768 pixels with EXIF data, and one photo in 500 has 12 million
pixels. The input and the workspace need about 0.6 MB of temporary disk space for each image.
"""

import argparse
import io
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import PIL.Image
from inputs import DEFAULT_DATA, HttpResponse, generate_news_texts, render_page, write_plan, write_warc
from PIL.ExifTags import Base
from timing import compile_bytecode, time_vernacorpus

_IMAGES_PER_PAGE = 4
_PAGES_PER_SITE = 50
_SIZE = (1024, 768)
_LARGE_SIZE = (4000, 3000)
_LARGE_PHOTO_INTERVAL = 500


def generate_responses(data_directory: Path, image_count: int) -> Iterator[HttpResponse]:
    rng = random.Random(0)
    # Each photo is one grainy texture, which gives it a photo's file size, with a random patch that makes it distinct.
    textures = {size: make_texture(rng, size) for size in (_SIZE, _LARGE_SIZE)}
    exif = PIL.Image.Exif()
    exif[Base.Artist] = "Photographer"
    for page_index, text in enumerate(generate_news_texts(data_directory, ["kor"], image_count // _IMAGES_PER_PAGE)):
        origin = f"https://site{page_index // _PAGES_PER_SITE}.example"
        body = render_page(text)
        for index in range(page_index * _IMAGES_PER_PAGE, (page_index + 1) * _IMAGES_PER_PAGE):
            body = body.replace(b"</p><p>", b'</p><img src="/%d.jpg"><p>' % index, 1)
            photo = textures[_SIZE if index % _LARGE_PHOTO_INTERVAL else _LARGE_SIZE]
            patch = PIL.Image.frombytes("RGB", (8, 6), rng.randbytes(8 * 6 * 3))
            photo.paste(patch.resize((photo.width // 2, photo.height // 2), PIL.Image.Resampling.NEAREST))
            buffer = io.BytesIO()
            photo.save(buffer, "JPEG", exif=exif)
            yield f"{origin}/{index}.jpg", "image/jpeg", buffer.getvalue()
        yield f"{origin}/{page_index}", "text/html; charset=utf-8", body


def make_texture(rng: random.Random, size: tuple[int, int]) -> PIL.Image.Image:
    width, height = (side // 8 for side in size)
    return PIL.Image.frombytes("RGB", (width, height), rng.randbytes(width * height * 3)).resize(size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--images", type=int, default=20_000)
    arguments = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        warc = write_warc(directory / "in.warc.gz", generate_responses(arguments.data, arguments.images))
        print(f"{arguments.images:,} images in {warc.stat().st_size / 1e6:,.0f} MB")
        # The pages share their sentences, so the filters and boilerplate removal would reject some.
        plan = write_plan(
            directory / "plan.yaml", {"ko": {"recipe": "interleaved"}}, filters="off", dedup={"boilerplate": False}
        )
        commands = {
            "curate": ("curate", "--input", warc, "--workers", 1),
            "mix, parquet": ("mix",),
            "mix, webdataset": ("mix", "--format", "webdataset"),
        }
        for label, (command, *options) in commands.items():
            timing = time_vernacorpus(command, plan, "--workspace", directory / "w", *options)
            print(f"{label:18}{timing} {arguments.images / timing.wall_seconds:8,.0f} images/s")
            print("   ", *(line for line in timing.output.splitlines() if "mages" in line), flush=True)


if __name__ == "__main__":
    main()
