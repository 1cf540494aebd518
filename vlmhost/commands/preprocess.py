from pathlib import Path

import click

from vlmhost.base.formatting import plural
from vlmhost.base.settings import ModelSettings
from vlmhost.commands import argument_or_flag, options
from vlmhost.jobs.terminal.console import Console


@click.command("preprocess")
@argument_or_flag.picture("picture", required=True)
@options.model
@options.split
@options.image_tokens
@options.text_layer
@click.option(
    "--out", required=True, type=options.path, metavar="FILE", help="A .npy, .bin or .png file."
)
@options.console
def command(
    picture: str,
    model: str,
    split: bool,
    image_tokens: int | None,
    text_layer: bool | None,
    out: str,
    console: Console,
) -> None:
    """Write the tiles that a model sees of a picture.

    \b
      vlmhost preprocess cat.jpg --out tiles.npy     float32 [tiles,3,H,W]
      vlmhost preprocess cat.jpg --out pixels.bin    the same, raw and little-endian
      vlmhost preprocess page.png --split --out tiles.png
    """
    from vlmhost.base.outputs import Output, model_inputs
    from vlmhost.inputs import tile_files
    from vlmhost.inputs.pages import dropped_pages
    from vlmhost.inputs.pictures import Picture
    from vlmhost.models import store
    from vlmhost.preprocess import make_tiles
    from vlmhost.text_layer.finder import LayerFinder
    from vlmhost.text_layer.layer import turned

    inputs = model_inputs(ModelSettings(model, image_tokens=image_tokens))
    format = tile_files.format_of(Path(out))
    output = Output(Path(out), format.kind)
    output.check([picture, *inputs])
    source = Picture.from_argument(picture)
    if warning := dropped_pages(source):
        console.warn(warning)
    with output.open() as file:
        settings = store.find_any(model, console).info.with_image_tokens(image_tokens).preprocessing
        image = source.decode()
        if text_layer is not False:
            image = turned(image, LayerFinder(console).find(source, image).turn)
        tiling = make_tiles(image, settings, split=split)
        format.write(tiling, file)
    count, (width, height) = tile_files.count_views(tiling), tile_files.view_size(tiling)
    console.note(f"Wrote {plural(count, 'tile')} of {width}x{height} to {out}.")
