"""Which questions a batch's paths and lists come to."""

import csv
import io
import random
import sys
from pathlib import Path

import pytest

from tests.support.running import vlmhost
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch import tables
from vlmhost.jobs.batch.jobs import gather
from vlmhost.jobs.batch.sources import Sources

FILES = ["a.jpg", "é b.PNG", "sub/[c].heic", "sub/._c.jpg", ".thumbs/a.jpg", "notes.txt"]
EXPECTED = [("set/a.jpg", ["What, exactly?", 'Is it "red"?']), ("set/é b.PNG", ["Two\nlines"])]
CSV = 'image,prompt\na.jpg,"What, exactly?"\né b.PNG,"Two\nlines"\na.jpg,"Is it ""red""?"\n'
SEMICOLONS = CSV.replace(',"', ';"').replace(",prompt", ";prompt")
JSONL = r"""{"image": "a.jpg", "prompt": "What, exactly?"}
{"Image": "é b.PNG", "Question": "Two\nlines", "id": 7}
{"image": "./a.jpg", "prompt": "Is it \"red\"?"}
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FILES:
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).touch()


def jobs_of(*arguments, prompts=(), reporter=None):
    reporter = reporter or Reporter()
    return gather(arguments, prompts, [Path("out.jsonl")], Sources(None, reporter), reporter)


def questions(*arguments, prompts=()):
    return [(job.image, list(job.prompts)) for job in jobs_of(*arguments, prompts=prompts)]


def test_folders_patterns_and_files():
    def images(*arguments):
        return [image for image, _ in questions(*arguments)]

    everything = ["set/a.jpg", "set/é b.PNG", "set/sub/[c].heic"]
    assert images("set/") == images("set", "./set/a.jpg", "out.jsonl") == everything
    assert sorted(images("set/*")) == sorted(images("**")) == sorted(everything)
    assert images("**/*.heic") == images("set/sub/[c].heic") == ["set/sub/[c].heic"]
    assert questions("set/a.jpg") == [("set/a.jpg", ["Describe this image."])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CSV.encode()),
        ("excel.CSV", SEMICOLONS.replace("\n", "\r\n").encode("utf-8-sig")),
        ("windows.csv", f"sep=;\n{SEMICOLONS}".encode("cp1252")),
        ("mac.csv", CSV.replace("\n", "\r").encode()),
        ("unicode.tsv", SEMICOLONS.replace(";", "\t").encode("utf-16")),
        ("titled.csv", f"Photos,\n,\n{CSV},\n\n".encode()),
        ("header.csv", CSV.replace("image,prompt", " File Name , PROMPT,,").encode()),
        ("joined.csv", CSV.encode("utf-8-sig") * 2),
        ("accents.csv", CSV.replace("é", "e\u0301").encode()),
        ("named.csv", CSV.replace("image,prompt", "Image name,Prompt text").encode()),
        ("fenced.csv", f"Here is the list:\n\n```csv\n{CSV}```\n".encode()),
        ("fenced.jsonl", f"```json\n{JSONL}```\n".encode()),
        ("ansi.jsonl", JSONL.encode("cp1252")),
        ("clean.jsonl", JSONL.encode()),
        ("notepad.jsonl", JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_as_people_save_it(name, content):
    Path("set", name).write_bytes(content)
    assert questions(f"set/{name}") == EXPECTED


def test_a_pattern_of_lists():
    for name in ("a", "b"):
        Path(f"{name}.csv").write_text(f"image,prompt\nset/a.jpg,{name}\n")
    assert questions("*.csv") == [("set/a.jpg", ["a", "b"])]


def test_another_delimiter_in_a_cell_is_text():
    Path("l.csv").write_text('image,prompt\nset/a.jpg,"A;" \nset/a.jpg,B|"\n')
    assert questions("l.csv") == [("set/a.jpg", ["A;", 'B|"'])]


def test_a_row_without_a_prompt_gets_those_of_the_command_line():
    Path("set/list.csv").write_text("image,prompt\nsub\\[c].heic,\nset/a.jpg,Own\ngone,x.jpg\n")
    assert questions("set/list.csv", prompts=["A", "B"]) == [
        ("set/sub/[c].heic", ["A", "B"]),
        ("set/a.jpg", ["Own"]),
        ("set/gone", ["x.jpg"]),
    ]


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("l.csv", "a.jpg,What?\n", "line 1 is not a header"),
        ("l.csv", "image,prompt\n\na.jpg,What, exactly?\n", "line 3 has more cells"),
        ("l.csv", 'image,prompt\na.jpg,"What?\nb.jpg,Why?\n', "line 2 opens a double quote"),
        ("l.csv", 'image,prompt\na.jpg,"What?\nb.jpg,"Why?"\n', "line 2 opens a double quote"),
        ("l.csv", 'image,prompt\na.jpg,"Big, red" or not?\n', "line 2 opens a double quote"),
        ("l.csv", 'image,prompt\na.jpg,"Is it \\"red\\"?"\n', "line 2 opens a double quote"),
        ("l.csv", "image,prompt,,\na.jpg,What, exactly?\n", "line 2 has more cells"),
        ("l.csv", "a.jpg,photo\nb.jpg,scan\n", "line 1 is not a header"),
        ("l.csv", "```\nimage,prompt\na.jpg,A\n```\nEnjoy!\n", "line 5 is after .* fence"),
        ("l.csv", "image,prompt\n,What?\n", "line 2 names no picture"),
        ("l.csv", "image,Frage\na.jpg,Was?\n", "has Frage but no prompt"),
        ("l.csv", "image,prompt,Prompt\na.jpg,A,B\n", "two columns"),
        ("l.jsonl", "", "nothing to ask"),
        ("l.csv", "image,prompt\n", "nothing to ask"),
        ("l.jsonl", '{"image": "a.jpg"}\n{"image": \n', "line 2 is not a JSON object"),
        ("l.jsonl", '{"image": ["a.jpg"]}', "line 1 has no text under image"),
        ("l.jsonl", r'{"image": "\ud83d.jpg"}', "line 1 has half a character"),
        ("l.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(name, content, phrase):
    Path(name).write_text(content)
    with pytest.raises(InputError, match=phrase):
        questions(name)


@pytest.mark.parametrize("argument", ["sets", "set/*.gif", "absent.csv"])
def test_a_path_that_leads_to_nothing_is_refused(argument):
    with pytest.raises(InputError) as refusal:
        questions("set", argument)
    assert argument in str(refusal.value)


def test_a_list_in_shift_jis_is_refused():
    Path("l.csv").write_bytes("image,prompt\na.jpg,これは何ですか。\n".encode("shift_jis"))
    with pytest.raises(InputError, match="not UTF-8"):
        questions("l.csv")


def test_a_list_that_names_an_encoding_is_not_read_in_it():
    prompt = "<?xml encoding='koi8-r'?><meta charset=koi8-r> é"
    Path("l.csv").write_bytes(f"image,prompt\nset/a.jpg,{prompt}\n".encode("cp1252"))
    assert questions("l.csv") == [("set/a.jpg", [prompt])]


@pytest.mark.parametrize("suffix", [".png", ""])
def test_a_cell_that_says_photo_is_not_the_header(suffix):
    rows = [("0", f"cat{suffix}", "drawing"), ("1", f"cup{suffix}", "photo"), ("2", "t", "scan")]
    Path("l.csv").write_text("\n".join([",image,kind", *map(",".join, rows)]))
    assert [(job.image, job.prompts) for job in jobs_of("l.csv", prompts=["A"])] == [
        (image, {"A": [{"column 1": index, "kind": kind}]}) for index, image, kind in rows
    ]


@pytest.mark.parametrize("prompt", ['"Big" or small?', '"Big" or "small"', 'A 5" nail?', "```"])
def test_quotes_that_do_not_enclose_a_cell_are_text(prompt):
    Path("l.csv").write_text(f"image,prompt\na.jpg,{prompt}\nb.jpg,B\n")
    assert questions("l.csv") == [("a.jpg", [prompt]), ("b.jpg", ["B"])]


def test_a_single_column_with_a_title_and_empty_cells():
    Path("l.csv").write_text("Photos,,\nimage,,\na.jpg,,\n")
    assert questions("l.csv", prompts=["A"]) == [("a.jpg", ["A"])]


def test_a_markdown_table():
    Path("l.csv").write_text("| image | prompt | id |\n|:--|---|--:|\n| a.jpg | A, b? | 7 |\n")
    assert jobs_of("l.csv")[0].prompts == {"A, b?": [{"id": "7"}]}


def test_a_column_that_may_be_meant_as_the_prompt_is_pointed_out():
    Path("l.csv").write_text("image,My question\na.jpg,A\nb.jpg,B\n")
    reporter, warnings = Reporter(), []
    reporter.warn = warnings.append
    jobs_of("l.csv", prompts=["C"], reporter=reporter)
    assert warnings == ["The column My question of l.csv is not asked. To ask it, name it prompt."]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_the_csv_module_writes_is_read_back(quoting):
    rng, text = random.Random(0), io.StringIO()
    rows = [
        ["".join(rng.choices('a ,;"\\\n`', k=rng.randrange(6))) for _ in range(3)]
        for _ in range(2000)
    ]
    csv.writer(text, quoting=quoting, lineterminator="\n").writerows(rows)
    read = [cells for _, cells in tables.rows(text.getvalue(), ",")]
    assert read == [[cell.strip() for cell in row] for row in rows]


CAPPED = """
import resource, sys
from pathlib import Path
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch.jobs import count_questions, gather
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import Sources

resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
try:
    jobs = gather(sys.argv[1:], ["A"], [], Sources(None, Reporter()), Reporter())
except InputError as error:
    sys.exit(str(error))
results = Results(Path("out.jsonl"))
results.resume(jobs, {})
with results.path.open("w") as file:
    for prompt in list(jobs[0].prompts)[1:]:
        print('{"image": "a.jpg", "prompt": "%s", "error": ""}' % prompt, file=file)
print(count_questions(results.resume(jobs, {})))
"""


def capped(name, content):
    """Gathers and resumes a list's questions, with little memory and CPU time."""
    Path(name).write_text(content)
    return vlmhost("-c", CAPPED, name, program=[sys.executable])


@pytest.mark.parametrize(
    ("name", "start", "filler", "phrase"),
    [
        ("l.csv", "image", ",", "line 1 has over 16,384 columns"),
        ("l.csv", "", ",", "line 1 is not a header"),
        ("l.csv", "image,prompt\na.jpg", ",", "line 2 has over 16,384 columns"),
        ("l.csv", "image,prompt\n", "\n", "nothing to ask"),
        ("l.csv", "image,prompt\na.jpg,", '"', "over the limit of 1 MB"),
        ("l.csv", "image" + "," * 16_000 + "\n", f"{'a' * 999}\n", "10,000,000 cells"),
        ("l.csv", "image\n", "a.jpg\n", "1,000,000 lines"),
        ("l.jsonl", '{"image": "a.jpg", "x": [', "[],", "10,000,000 cells"),
        ("l.jsonl", "", "\n", "nothing to ask"),
    ],
    ids=range(9),
)
def test_a_list_of_20_megabytes_of_nothing_is_refused(name, start, filler, phrase):
    capped(name, start + filler * (20_000_000 // len(filler))).refused(1, phrase)


def test_many_prompts_for_one_picture_take_linear_time():
    # Comparing each with all the others would take a minute.
    rows = "".join(f"a.jpg,Question {number:06}\n" for number in range(60_000))
    assert capped("l.csv", f"image,prompt\n{rows}").ok().stdout == "60000\n"
