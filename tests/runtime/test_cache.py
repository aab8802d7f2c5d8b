"""Machine code on disk: never stale, and never a reason to fail."""

import ast
import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numba
import pytest

import crowdbp
from crowdbp.runtime import cache

PACKAGE = Path(crowdbp.__file__).parent
# A kernel that reaches a constant two files away.
PROBE = {
    "rate.py": "RATE = 2\n",
    "times.py": "from crowdbp.probe import (\n    rate,\n)\n"
    "from crowdbp.runtime.jit import helper\n"
    "@helper\ndef times(x):\n    return rate.RATE * x\n",
    "run.py": "from crowdbp.probe.times import times\nfrom crowdbp.runtime.jit import kernel\n"
    "@kernel\ndef run(x):\n    return times(x)\n",
    "unused.py": "",
    "__init__.py": "",
}


def test_an_upgrade_by_pip_renews_the_machine_code(tmp_path):
    pytest.importorskip("pip")
    venv.create(home := tmp_path / "venv", symlinks=os.name == "posix")
    python = shutil.which("python", path=sysconfig.get_path("scripts", "venv", {"base": home}))
    env = os.environ | {"PYTHONPATH": str(Path(numba.__file__).parents[1])}
    env.pop("NUMBA_CACHE_DIR", None)
    call = "from crowdbp.probe.run import run; print(run(10))"
    for rate in (2, 3):
        info, wheel = f"crowdbp-{rate}.dist-info", tmp_path / f"crowdbp-{rate}-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as packed:
            for file in [*PACKAGE.glob("*.py"), *PACKAGE.glob("runtime/*.py")]:
                packed.write(file, file.relative_to(PACKAGE.parent))
            for name, text in (PROBE | {"rate.py": f"RATE = {rate}\n"}).items():
                packed.writestr(f"crowdbp/probe/{name}", text)
            packed.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: crowdbp\nVersion: {rate}"
            )
            packed.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            packed.writestr(f"{info}/RECORD", "")
        pip = [sys.executable, "-m", "pip", "--isolated", "--python", python, "install"]
        clean = {name: value for name, value in env.items() if name != "PYTHONPATH"}
        subprocess.run([*pip, "-q", "--no-index", "--no-compile", wheel], check=True, env=clean)
        assert len(list(home.rglob("*.nbc"))) == rate - 2  # pip leaves the old code behind
        first = f"import site, sys; sys.path[:0] = site.getsitepackages(); {call}"
        assert int(subprocess.check_output([python, "-c", first], env=env)) == 10 * rate
        assert len(list(home.rglob("*.nbc"))) == 1


@pytest.fixture
def probe(tmp_path, monkeypatch):
    """Imports the kernel anew, as another process would."""
    (folder := tmp_path / "crowdbp" / "probe").mkdir(parents=True)
    for name, text in PROBE.items():
        (folder / name).write_text(text)
    monkeypatch.setattr(crowdbp, "__path__", [*crowdbp.__path__, str(folder.parent)])
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.startswith("crowdbp.probe")]:
            del sys.modules[name]
        for remembered in (cache._key, cache._imported, cache._source):
            remembered.cache_clear()

    def probe():
        """The result, and whether it came from the disk."""
        forget()
        run = importlib.import_module("crowdbp.probe.run").run
        return run(10), bool(run.stats.cache_hits.total())

    probe.folder, probe.cache = folder, folder / "__pycache__"
    yield probe
    forget()


def test_only_what_a_kernel_can_see_renews_it(probe, monkeypatch):
    assert probe() == (20, False)
    (probe.folder / "unused.py").write_text("A = 1\n")
    assert probe() == (20, True)
    (probe.cache / "removed._sweep-7.py311.1.nbc").touch()
    (probe.folder / "rate.py").write_text("RATE = 30\n")
    assert probe() == (300, False)
    monkeypatch.setattr(cache, "__version__", "99")
    assert probe() == (300, False)
    assert sorted(file.suffix for file in probe.cache.iterdir()) == [".crc", ".nbc", ".nbi"]


@pytest.mark.parametrize("kind", ["nbi", "nbc", "crc"])
def test_damage_costs_one_compile(probe, kind):
    probe()
    (file,) = probe.cache.glob(f"*.{kind}")
    for damage in (lambda data: b"", lambda data: data[:9] + b"\0" * 900 + data[909:]):
        file.write_bytes(damage(file.read_bytes()))
        assert [probe(), probe()] == [(20, False), (20, True)]
    file.unlink()
    file.mkdir()
    assert probe() == (20, False)


def test_a_full_disk_costs_one_compile(probe, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert [probe(), probe()] == [(20, False)] * 2


def test_kernels_run_when_the_host_turns_numba_off(probe, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    assert probe() == (20, False)
    assert (numba.config.DISABLE_JIT, numba.config.CACHE_DIR) == (1, "")


def test_the_key_misses_no_import():
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        found = cache._imported(module.removesuffix(".__init__"))
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                assert not node.module.startswith("crowdbp") or node.module in found
