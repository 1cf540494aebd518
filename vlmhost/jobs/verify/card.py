"""The picture that `verify` uses when it is given none."""

from PIL import Image, ImageDraw, ImageOps


def draw_card() -> Image.Image:
    """A house under a sun, with a caption. Flipping it or swapping its channels changes it."""
    size = (800, 500)
    sky = Image.linear_gradient("L").resize(size)
    card = ImageOps.colorize(sky, "steelblue", "aliceblue")
    draw = ImageDraw.Draw(card)
    draw.rectangle((0, 380, *size), "forestgreen")
    draw.ellipse((620, 40, 740, 160), "gold")
    draw.rectangle((140, 220, 380, 400), "wheat")
    draw.polygon([(110, 220), (260, 100), (410, 220)], "firebrick")
    draw.rectangle((180, 300, 235, 400), "saddlebrown")
    draw.rectangle((280, 260, 345, 320), "lightblue", outline="black", width=3)
    draw.text((450, 410), "FOR SALE", "white", font_size=60)
    return card
