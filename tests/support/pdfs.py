"""PDFs with what real ones have: written object by object, so that nothing tidies them up."""

import io
import zlib

from PIL import Image, ImageDraw, ImageFont
from reportlab.pdfgen.canvas import Canvas

from vlmhost.inputs.pictures import Picture

A4, A1 = (595, 842), (2384, 1684)
HELVETICA = "/Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding"


def stream(content, entries=""):
    data = content if isinstance(content, bytes) else content.encode("latin-1")
    return f"<< {entries} /Length {len(data)} >>\nstream\n".encode() + data + b"\nendstream"


def written(content="", *objects, page="", catalog="", resources="", font="", size=A4):
    """One page, which inherits its size and its font /F. `objects` are numbered from 6."""
    bodies = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Count 1 /Kids [3 0 R] /MediaBox [0 0 {size[0]} {size[1]}] "
        f"/Resources << /Font << /F 5 0 R >> {resources} >> >>",
        f"<< /Type /Page /Parent 2 0 R /Contents 4 0 R {page} >>",
        stream(content),
        f"<< {font or HELVETICA} >>",
        *objects,
    ]
    data, table = b"%PDF-1.7\n", f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(data):010} 00000 n \n"
        body = body if isinstance(body, bytes) else body.encode("latin-1")
        data += f"{number} 0 obj\n".encode() + body + b"\nendobj\n"
    table += f"trailer\n<< /Size {len(bodies) + 1} /Root 1 0 R >>\nstartxref\n{len(data)}\n%%EOF"
    return data + table.encode()


def text(words, x=72, y=700, size=12, state="", matrix="1 0 0 1"):
    return f"q BT /F {size} Tf {state} {matrix} {x} {y} Tm ({words}) Tj ET Q\n"


def font_map(characters):
    """A /ToUnicode stream, from each character that is drawn to the text that it claims to be."""
    pairs = [
        f"<{ord(code):02x}> <{to.encode('utf-16-be').hex()}>" for code, to in characters.items()
    ]
    return stream(
        "begincmap 1 begincodespacerange <00> <ff> endcodespacerange "
        f"{len(pairs)} beginbfchar {' '.join(pairs)} endbfchar endcmap"
    )


def image_object(image):
    entries = f"/Subtype /Image /Width {image.width} /Height {image.height} /BitsPerComponent 8"
    data = zlib.compress(image.convert("L").tobytes(), 1)
    return stream(data, f"{entries} /ColorSpace /DeviceGray /Filter /FlateDecode")


def scan(lines, size=(1240, 1754), font_size=30):
    image = Image.new("L", size, 245)
    for row, line in enumerate(lines):
        place = 100, 100 + 2 * font_size * row
        ImageDraw.Draw(image).text(place, line, 20, ImageFont.load_default(font_size))
    return image


def scanned(image, over="", size=A4):
    content = f"q {size[0]} 0 0 {size[1]} 0 0 cm /I Do Q\n{over}"
    return written(content, image_object(image), resources="/XObject << /I 6 0 R >>", size=size)


def made(draw, **options):
    """By ReportLab, for its fonts, forms and encryption."""
    canvas = Canvas(file := io.BytesIO(), A4, **options)
    draw(canvas)
    canvas.showPage()
    canvas.save()
    return file.getvalue()


def picture(data):
    return Picture("a.pdf", data)
