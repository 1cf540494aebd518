import pytest

from tests.support.pdfs import picture
from vlmhost.base.progress import Reporter
from vlmhost.text_layer.finder import LayerFinder


@pytest.fixture(scope="session")
def layer():
    """From a PDF's bytes to the layer of its first page."""
    finder = LayerFinder(Reporter(), threads=1)
    return lambda data: finder.find(picture(data))


@pytest.fixture
def lines(layer):
    return lambda data: [line.text for line in layer(data).lines]
