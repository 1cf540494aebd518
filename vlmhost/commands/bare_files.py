"""Tells files from questions among the arguments, as in `ask cat.png "Why?"` or `ask -i *.png`."""

import os
import re
from collections.abc import Iterator

import click


class QuestionCommand(click.Command):
    """A file among its arguments counts as if --image or --video stood before it.

    That is done before parsing, so that the pictures keep their order. What follows `--` is text.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else [*self._flagged(args)])

    def is_file(self, word: str) -> bool:
        """A mistyped name counts too, so that it is reported and not answered."""
        from vlmhost.inputs.pictures import ON_DEVICE

        if os.path.lexists(word):
            return bool(re.search(r"[/\\]|\.\w", word)) or _has_picture_content(word)
        return _has_media_name(word) and (len(word.split()) == 1 or word.startswith(ON_DEVICE))

    def _flagged(self, args: list[str]) -> Iterator[str]:
        options = [each for each in self.params if isinstance(each, click.Option)]
        with_value = {flag for each in options if not each.is_flag for flag in each.opts}
        words = iter(args)
        for word in words:
            if word == "--":
                yield from (word, *words)
            elif word.startswith("-"):
                yield word
                if _awaits_value(word, with_value) and (value := next(words, None)) is not None:
                    yield value
            elif self.is_file(word):
                yield f"{_flag_for(word, with_value)}={word}"
            else:
                yield word


class SearchCommand(QuestionCommand):
    """What is looked for may well be a file's name, on a screen."""

    def is_file(self, word: str) -> bool:
        return is_media_file(word)


class PathsCommand(click.Command):
    """Its arguments are paths, but a sentence among them counts as if --prompt stood before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, args)
        paths = ctx.params.get("paths") or ()
        if sentences := tuple(filter(_is_sentence, paths)):
            ctx.params["paths"] = tuple(each for each in paths if each not in sentences)
            ctx.params["prompts"] = (*sentences, *(ctx.params["prompts"] or ()))
        return rest


def _is_sentence(word: str) -> bool:
    """This is strict, so that a mistyped path is reported and not asked."""
    import glob

    has_form = re.fullmatch(r"(?!device:)[^/\\*]*(\s[^/\\*]*[.?!]|[\u3002\uff1f])", word)
    return bool(has_form) and not (os.path.lexists(word) or glob.glob(word))  # noqa: PTH207


def is_media_file(word: str) -> bool:
    return os.path.isfile(word) and (_has_media_name(word) or _has_picture_content(word))  # noqa: PTH113


def _awaits_value(word: str, with_value: set[str]) -> bool:
    """Short flags can be joined: -qi awaits a value, and -icat.png has one."""
    if word.startswith("--"):
        return word in with_value
    takers = (at for at, letter in enumerate(word) if f"-{letter}" in with_value)
    return next(takers, None) == len(word) - 1


def _flag_for(word: str, flags: set[str]) -> str:
    """If the command lacks the right one, the other's error says what the file is."""
    from vlmhost.inputs.videos import has_video_name

    is_video = "--video" in flags and (has_video_name(word) or "--image" not in flags)
    return "--video" if is_video else "--image"


def _has_media_name(word: str) -> bool:
    from vlmhost.inputs.pictures import has_picture_name
    from vlmhost.inputs.videos import has_video_name

    return has_picture_name(word) or has_video_name(word)


def _has_picture_content(path: str) -> bool:
    from vlmhost.base.errors import InputError
    from vlmhost.inputs.pictures import measure

    try:
        return os.path.isfile(path) and bool(measure(path))  # noqa: PTH113
    except InputError:
        return False
