"""What scripts/package makes. scripts/checks/installs installs and runs it."""

import json
import shutil
import subprocess
import tarfile


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_each_binary_gets_its_own_architecture_and_the_same_bytes_again(script, foreign, tmp_path):
    targets = {"armv6": "armhf", "armv7": "armhf", "aarch64": "arm64", "riscv64gc": "riscv64"}
    binaries = [word for target in targets for word in ("--binary", foreign(target))]
    out, again = tmp_path / "the packages", tmp_path / "again"
    for folder in (out, again):
        script("package", *binaries, "--out", folder)
    assert (out / "SHA256SUMS").read_text() == (again / "SHA256SUMS").read_text()
    assert output_of("sha256sum", "-c", "SHA256SUMS", cwd=out).count(": OK") == 8

    for target, architecture in targets.items():
        (deb,) = out.glob(f"*+{target}_armhf.deb" if architecture == "armhf" else f"*_{architecture}.deb")
        assert output_of("dpkg-deb", "-f", deb, "Architecture").strip() == architecture
        output_of("dpkg-deb", "-R", deb, tmp_path / target)
        assert (tmp_path / target / "usr/bin/pinward").read_bytes() == foreign(target).read_bytes()
        manual = tmp_path / target / "usr/share/doc/pinward"
        assert "Mozilla Public License" in (manual / "THIRD-PARTY").read_text()
        assert (manual / "docs/guides/chat/telegram.md").is_file()
        assert (manual / "examples/garage/config.toml").is_file()
        (tarball,) = out.glob(f"*-{target}.tar.gz")
        with tarfile.open(tarball) as archive:
            assert archive.getmember(tarball.name.replace(".tar.gz", "/pinward")).mode == 0o755

    uname = tmp_path / "uname"
    for machine, status in (("armv6l", 1), ("armv7l", 0)):
        uname.write_text(f"#!/bin/sh\necho {machine}\n")
        uname.chmod(0o755)
        preinst = [tmp_path / "armv7/DEBIAN/preinst", "install"]
        assert subprocess.run(preinst, check=False, env={"PATH": str(tmp_path)}).returncode == status


def test_a_file_that_is_no_program_makes_no_package(script, tmp_path):
    assert "not a Linux program" in script("package", "--binary", __file__, "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_features_reach_cargo_and_cannot_be_asked_of_a_finished_binary(script, foreign, tmp_path, monkeypatch):
    refuse_to_build = f'case "$*" in *--bin*) echo "$@" >"{tmp_path}/asked"; exit 1;; esac'
    (tmp_path / "cargo").write_text(f'#!/bin/sh\n{refuse_to_build}\nexec {shutil.which("cargo")} "$@"\n')
    (tmp_path / "cargo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    script("package", "armv6", "--features", "full", "--out", tmp_path / "out", status=1)
    assert "--features full" in (tmp_path / "asked").read_text()
    for command in (["package"], ["deploy", "nobody@board.invalid"]):
        assert "already made" in script(*command, "--binary", foreign("armv6"), "--features", "full", status=2)


def test_a_release_holds_both_builds_and_an_upgrade_gets_the_full_one(script, foreign, tmp_path):
    out, key, default, full = tmp_path / "out", tmp_path / "key.pem", foreign("aarch64"), tmp_path / "full"
    full.write_bytes(default.read_bytes() + b"more features")
    script("package", "--binary", default, "--out", out)
    script("package", "--binary", full, "--label", "full", "--out", out)
    assert output_of("sha256sum", "-c", "SHA256SUMS", cwd=out).count(": OK") == 4
    script("sign-release", "key", key)
    script("sign-release", "sign", key, out)
    release = json.loads((out / "release.json").read_text())
    assert release["files"]["aarch64"]["name"] == f"pinward-full-{release['version']}-aarch64"
    assert (out / release["files"]["aarch64"]["name"]).read_bytes() == full.read_bytes()
    assert "small letters" in script("package", "--binary", full, "--label", "../x", status=2)
