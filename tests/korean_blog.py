"""A Korean blog with one post for each stage of the interleaved recipe to reject."""

import io
import random

import PIL.ExifTags
import PIL.Image
from support import generate_documents, get_article_text

HTML_CONTENT_TYPE = "text/html; charset=utf-8"


def make_image(width, height, image_format="PNG", **options):
    """Return an image of random pixels, which differ for each `width`."""
    pixels = random.Random(width).randbytes(3 * width * height)
    return encode_image(PIL.Image.frombytes("RGB", (width, height), pixels), image_format, **options)


def make_photo(seed, size=(160, 120)):
    """Return a smooth image that depends on `seed`, and looks the same at each `size`."""
    pixels = random.Random(seed).randbytes(3 * 8 * 6)
    return PIL.Image.frombytes("RGB", (8, 6), pixels).resize(size, PIL.Image.Resampling.BICUBIC)


def encode_image(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def make_blog_page(*blocks, head=""):
    """Each of `blocks` is either HTML or the text of a paragraph."""
    body = "".join(block if block.startswith("<") else f"<p>{block}</p>" for block in blocks)
    head = f"<head><title>블로그</title>{head}</head>"
    return f'<html lang="ko">{head}<body><article>{body}</article></body></html>'.encode()


def make_figure(name, caption=""):
    return f'<figure><img src="/img/{name}" alt="사진 me@mail.example"><figcaption>{caption}</figcaption></figure>'


def make_blog_site():
    """Return the pages and the images, each as {path: (body, content type)}."""
    texts = [text.split("\n") for text in generate_documents("ko-KR", 12)]
    first_article = get_article_text("ko-KR").split("\n")[1:]
    second_article = get_article_text("ko-KR", 1).split("\n")[1:]
    gps_exif = PIL.Image.Exif()
    gps_exif[PIL.ExifTags.IFD.GPSInfo] = {1: "N", 2: (37.0, 33.0, 0.0)}
    kept_blocks = (
        first_article[0],
        make_figure("photo.png", "도서관 앞에서 찍은 사진이다"),
        first_article[1],
        make_figure("icon.png", "지워질 작은 그림의 설명이다"),
        "다음에는 더 많은 이야기를 가지고 돌아오겠다. 읽어 주셔서 정말 고맙다.",
        make_figure("phone.jpg"),
    )
    pages = {
        "/good": make_blog_page(*kept_blocks),
        "/copy": make_blog_page(*kept_blocks[:4], make_figure("copy.png")),
        "/shell": b'<html><body><iframe id="mainFrame" src="/frame?post=1"></iframe></body></html>',
        "/frame?post=1": make_blog_page(second_article[0], make_figure("moved.png"), second_article[1]),
        "/unfit": make_blog_page(
            *texts[0], *map(make_figure, ["icon.png", "strip.png", "cut.png", "ads/shoes.png", "html.png"])
        ),
        "/bare": make_blog_page(*texts[1]),
        "/absent": make_blog_page(*texts[2], make_figure("absent.png")),
        "/noimageai": make_blog_page(
            *texts[3], make_figure("private.png"), head='<meta name="robots" content="noimageai">'
        ),
        "/mixed": make_blog_page(
            texts[4][0], make_figure("mixed.png"), *get_article_text("en").split("\n")[1:2], texts[4][1]
        ),
        "/repeated": make_blog_page(*texts[5][:1] * 8, make_figure("repeated.png")),
        "/short": make_blog_page(
            " ".join(texts[6]).replace(".", "").replace("다 ", "고 ") + ".", make_figure("short.png")
        ),
        "/keywords": make_blog_page(
            *[f"{'#' + ' #'.join(line.split())}" for line in texts[7]], make_figure("keywords.png")
        ),
        "/teasers": make_blog_page(*[line[:-1] + "…" for line in texts[8] + texts[9]], make_figure("teasers.png")),
    }
    png_files = dict.fromkeys(
        ["photo", "copy", "private", "mixed", "repeated", "short", "keywords"], make_image(90, 60)
    )
    png_files |= {"teasers": make_image(90, 60), "ads/shoes": make_image(90, 60), "new": make_image(28, 83)}
    png_files |= {"icon": make_image(27, 40), "strip": make_image(90, 30), "cut": make_image(90, 60)[:900]}
    images = {f"/img/{name}.png": (data, "image/png") for name, data in png_files.items()}
    images["/img/phone.jpg"] = make_image(64, 48, "JPEG", exif=gps_exif), "image/jpeg"
    images["/img/html.png"] = b"<html><body>Not found</body></html>", HTML_CONTENT_TYPE
    return {path: (body, HTML_CONTENT_TYPE) for path, body in pages.items()}, images
