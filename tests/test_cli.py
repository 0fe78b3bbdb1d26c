import json
import shlex
import subprocess
import sys

import pytest
from support import assert_mentions

import countfit as cf
from countfit.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, data):
    """Runs a command in a folder that holds data.csv, and gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    data.to_csv("data.csv", index=False)

    def run(command):
        try:
            code = main(shlex.split(command))
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_it_prints_what_the_library_prints_and_warns_only_there(run):
    fit = cf.fit("breaks ~ wool", cf.datasets.load("warpbreaks"), family="poisson")
    assert run("fit warpbreaks 'breaks ~ wool' --family poisson") == (0, f"{fit}\n", "")


def test_output_flags(run, data):
    expected = cf.fit("y ~ x", data, family="negbin").summary(exponentiate=False, level=0.8)
    assert run("fit data.csv 'y ~ x' --family negbin --coefficients --level 0.8")[1] == f"{expected}\n"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--link sqrt", {"link": "sqrt"}),
        ("--exposure 't * w'", {"exposure": "t * w"}),
        ("--weights w", {"weights": "w"}),
        ("--freq f", {"freq": "f"}),
        ("--theta 2", {"theta": 2}),
        ("--where 'z > 2'", {"where": "z > 2"}),
        ("--categorical f,g", {"categorical": ["f", "g"]}),
        ("--reference g=b --reference f=2", {"reference": {"g": "b", "f": 2}}),
        ("--reference g", {"reference": {"g": cf.LARGEST}}),
        ("""--threads 1 --start '{"count": {"x": 1}}'""", {"threads": 1, "start": {"count": {"x": 1}}}),
    ],
)
def test_each_flag_is_the_option_of_its_name(run, flags, options):
    code, output, _ = run(f"fit data.csv 'y ~ x + g + f' --family negbin --json {flags}")
    fit = cf.fit("y ~ x + g + f", "data.csv", family="negbin", **options)
    assert code == 0
    assert strict_json(output) == {"glance": fit.glance(), "tidy": fit.tidy().to_dict("records"), "findings": []}


def test_json_stays_strict_where_numbers_are_not_finite(run, tmp_path):
    (tmp_path / "edge.csv").write_text("y,g,one\n4,a,1\n5,a,1\n0,b,1\n0,b,1\n")
    document = strict_json(run("fit edge.csv 'y ~ g + one' --family negbin --json")[1])
    assert [row["estimate"] for row in document["tidy"]][1:] == ["-Infinity", None]
    assert document["glance"]["theta"] == "Infinity"
    assert {finding["code"] for finding in document["findings"]} == {"separation", "collinear", "boundary"}


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("data.csv 'y ~ xx'", "Did you mean 'x'?"),
        ("data.csv 'y ~ x +'", "^"),
        ("data.csv 'x ~ g'", "negative"),
        ("absent.csv 'y ~ x'", "no file 'absent.csv'"),
        ("warpbreak 'y ~ x'", "Did you mean 'warpbreaks'?"),
        ("data.csv 'y ~ x' --start '{'", "--start takes JSON"),
        ("data.csv 'y ~ x' --start '[1]'", "by part and term"),
        ("data.csv 'y ~ x' --level 95", "between 0 and 1"),
        ("data.csv 'y ~ x' --threads 0 --json", "at least 1"),
        ("data.csv 'y ~ x' --theta high", "--theta"),
        ("data.csv", "FORMULA"),
    ],
)
def test_bad_input_exits_2_with_a_message(run, arguments, phrase):
    code, output, errors = run(f"fit {arguments} --family poisson")
    assert (code, output) == (2, "")
    assert phrase in errors


def test_a_real_process_exits_2_without_a_traceback():
    done = python("-m", "countfit", "fit", "warpbreaks", "breaks ~ woll", "--family", "poisson")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "countfit: The data have no column 'woll'. Did you mean 'wool'?\n"


def test_a_file_comes_before_a_data_set_of_its_name(run, tmp_path):
    (tmp_path / "warpbreaks").write_text("breaks\n1\n3\n")
    assert strict_json(run("fit warpbreaks 'breaks ~ 1' --family poisson --json")[1])["glance"]["nobs"] == 2


def test_the_commands_that_the_list_of_data_sets_offers_run(run):
    commands = [line.split("countfit ")[1] for line in run("datasets")[1].splitlines() if "countfit fit" in line]
    assert [run(command)[0] for command in commands] == [0] * len(cf.datasets.names())


def test_help_and_version(run):
    assert_mentions(run("")[1], "fit", "datasets")
    assert_mentions(run("fit --help")[1], "--family", "--exposure", "examples:", *cf.datasets.names())
    assert run("--version") == (0, f"countfit {cf.__version__}\n", "")


def test_help_loads_no_numerical_library():
    done = python("-X", "importtime", "-m", "countfit", "fit", "--help")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "countfit.cli" in loaded
    assert not loaded & {"numpy", "pandas", "scipy"}


@pytest.mark.parametrize(("name", "start"), [("y.png", b"\x89PNG"), ("y.pdf", b"%PDF")])
def test_a_picture_has_the_format_of_its_name(run, tmp_path, name, start):
    assert run(f"describe data.csv --outcome y --by g --plot {name}")[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_no_output_replaces_the_data_under_another_name(run, tmp_path):
    (tmp_path / "other.csv").hardlink_to("data.csv")
    code, _, errors = run("fit data.csv y~x --table other.csv")
    assert code == 2
    assert_mentions(errors, "would replace")
