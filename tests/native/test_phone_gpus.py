"""The pipelines of each family, through the compilers of Adreno and Mali."""

import pytest

from tests.support import phone_gpus

pytestmark = pytest.mark.slow

CI_GPUS = ("adreno750", "mali-g52")
CI_MODELS = [
    *(("smolvlm2-256m", weights) for weights in ("f16", "q8", "q4")),
    ("qwen3.5-0.8b", "q8"),
]


@pytest.fixture(scope="module", params=["some", pytest.param("all", marks=pytest.mark.matrix)])
def pipelines(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    if request.param == "all":
        return phone_gpus.all_pipelines(folder)
    return one_of_each_kind(phone_gpus.all_pipelines(folder, CI_MODELS))


def one_of_each_kind(pipelines):
    """Of linear pipelines that differ only in their columns, the last stands for all. So it does
    among texel forms that differ in their epilogue or norm, and among those for several rows."""

    def kind(shader, constants):
        if not shader.startswith("linear"):
            return shader, constants
        _columns, bits, group, epilogue, tile, norm, rows = constants.split()
        if rows != "1":
            return shader, bits, rows
        fused = None if shader.endswith("_texel") else (epilogue, norm)
        return shader, bits, group == "32", tile, fused

    return list({kind(*pipeline): pipeline for pipeline in pipelines}.values())


@pytest.mark.parametrize(
    "gpu",
    [
        pytest.param(gpu, marks=() if gpu in CI_GPUS else pytest.mark.matrix)
        for gpu in phone_gpus.GPUS
    ],
)
def test_no_spills_and_enough_waves(gpu, pipelines):
    compiled = phone_gpus.compile_on(gpu, pipelines)
    assert len({shader for shader, _ in compiled}) == 18  # all but `peak`
    for (shader, constants), figures in compiled.items():
        if figures is None:
            assert shader.startswith(("linear_gemm_fp16", "linear_gemm_int8"))
            assert gpu != "adreno750"
            continue
        assert phone_gpus.spills(figures) == 0, (shader, constants, figures)
        if gpu == "adreno750":
            assert figures["Max Waves Per Core"] >= 8, (shader, constants, figures)
