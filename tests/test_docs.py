"""Keeps the manual true: its examples, their output, its commands, its links and its reference."""

import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import pytest
from typer.main import get_command

import manual
import qgcore
from qgcore.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
# The changelog also names the options that were removed.
CURRENT_PAGES = [page for page in PAGES if page != "CHANGELOG.md"]
QG = get_command(app)
PUBLIC_MODULES = [
    ".".join(path.parent.relative_to(ROOT).parts).removeprefix("plugins.")
    for pattern in ("qgcore", "qgcore/*", "plugins/*")
    for path in sorted(ROOT.glob(f"{pattern}/__init__.py"))
    if "__all__" in path.read_text("utf-8")
]


@pytest.mark.parametrize("page", [page for page in PAGES if manual.examples(PAGES[page])])
def test_the_examples_print_what_the_page_shows(page, qg, capsys, tmp_path, monkeypatch):
    examples = manual.examples(PAGES[page])
    sources = "".join(example.source for example in examples).replace("fake_", "qiskit")
    for sdk in ("qiskit", "pennylane", "cirq"):
        if sdk in sources:
            pytest.importorskip(sdk)
    monkeypatch.chdir(tmp_path)
    namespace, untrue = {"__name__": "example"}, []
    for example in examples:
        if example.is_command:
            program, *arguments = shlex.split(example.source, comments=True)
            assert program == "qg", f"{page}:{example.line}: only qg commands can be run"
            done = qg(*arguments)
            assert done.code == 0 or "Error:" in (example.shown or ""), done.err
            outputs = [done.out, done.out + done.err, done.err + done.out]
        else:
            # Blank lines make a traceback give the page's own line numbers.
            exec(compile("\n" * (example.line - 1) + example.source, page, "exec"), namespace)
            outputs = [capsys.readouterr().out]
        if example.shown and not any(
            manual.is_shown(output, example.shown, example.figures_vary) for output in outputs
        ):
            untrue.append(f"{page}:{example.line} prints:\n{outputs[-1]}")
    if untrue:
        pytest.fail("\n".join(untrue), pytrace=False)


@pytest.mark.parametrize(
    ("shown", "figures_vary", "is_true"),
    [
        ("Name Score\nfirst −0.761 in 1,200 steps", False, True),
        ("Name Score first -0.76 in 1,200 steps", False, True),
        ("Name Score first -0.763 in 1,200 steps", False, False),
        ("Name Score first 0.761 in 1,200 steps", False, False),
        ("Name Score first -0.761 in 1,201 steps", False, False),
        ("Name Score first 0.5 in 7 steps", True, True),
        ("Name Score second 0.5 in 7 steps", True, False),
        ("Name ... -0.761 ...", False, True),
        ("Name ... 0.5 ...", False, False),
        ("... steps ... Name ...", False, False),
        ("Name Score", False, False),
        ("Score ...", False, False),
    ],
)
def test_shown_output_is_judged_by_its_words_and_figures(shown, figures_vary, is_true):
    printed = "Name    Score\n─────────────\nfirst   −0.7612 in 1,200 steps\n"
    assert manual.is_shown(printed, shown, figures_vary) == is_true


def test_only_a_block_directly_after_the_code_is_its_output():
    code, output = "```python\nprint(1)\n```\n\n", "```text\n1\n```\n\n"
    commands = "```console\n$ qg --version\nqgcore\n```\n"
    page = f"{code}{output}{code}A file:\n\n{output}{commands}<!-- run -->\n{commands}"
    assert [example.shown for example in manual.examples(page)] == ["1\n", None, "qgcore"]


def options_of(command):
    return {"--help"}.union(*(option.opts + option.secondary_opts for option in command.params))


def every_option(command):
    return options_of(command).union(*map(every_option, getattr(command, "commands", {}).values()))


def options_in(words):
    return set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words)))


@pytest.mark.parametrize("page", CURRENT_PAGES)
def test_the_commands_and_options_exist(page):
    for words in manual.qg_commands(PAGES[page]):
        command, rest = QG, list(words)
        while hasattr(command, "commands") and rest and re.fullmatch("[a-z][a-z-]*", rest[0]):
            assert rest[0] in command.commands, f"qg {shlex.join(words)}"
            command = command.commands[rest.pop(0)]
        assert options_in(rest) <= options_of(command), f"qg {shlex.join(words)}"

    # An option that stands alone is one of qg's, except on the pages about other scripts.
    if page != "CONTRIBUTING.md" and not page.startswith("docs/benchmarks/"):
        alone = [span for span in manual.code_spans(PAGES[page]) if span.startswith("--")]
        assert options_in(alone) <= every_option(QG)


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_lead_somewhere_on_a_git_host(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", manual.prose(PAGES[page]))
    for path, anchor in links:
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", manual.prose(target.read_text("utf-8")), re.M)
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{path}#{anchor}"


def test_every_page_is_in_the_menu_and_is_linked_from_an_index():
    pages = {page.removeprefix("docs/") for page in PAGES if page.startswith("docs/")}
    assert set(re.findall(r"\S+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))) == pages
    linked = {
        folder + path
        for folder, index in [("", "index.md"), ("", "api.md"), ("benchmarks/", "index.md")]
        for path in re.findall(r"\]\(([^)#]+)", PAGES[f"docs/{folder}{index}"])
    }
    assert pages - linked == {"index.md"}


def test_no_page_loads_anything_from_another_host():
    remote = re.compile(r"""(!\[[^\]]*\]\(|\bsrc=["']?)(https?:)?//""")
    assert [page for page, text in PAGES.items() if remote.search(text)] == []


def test_the_overview_lists_every_name_of_qgcore():
    assert set(qgcore.__all__) <= set(re.findall(r"`(\w+)[`(]", PAGES["docs/api.md"]))


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_the_reference_has_an_entry_for_every_public_name(name):
    if name.startswith("qgcore_"):
        pytest.importorskip(name.removeprefix("qgcore_"))
    entries = re.findall(r"^::: (\S+)", "".join(PAGES.values()), re.MULTILINE)
    module = resolve_name(name)
    # A name that several modules offer needs an entry under only one of them.
    missing = [
        public
        for public in module.__all__
        if not any(
            resolve_name(":".join(entry.rsplit(".", 1))) is getattr(module, public)
            for entry in entries
            if entry.endswith(f".{public}")
        )
    ]
    assert not missing, f"Add a line '::: {name}.{missing[0]}' to a page in docs/reference."
