import os
import subprocess

import pytest
from hypothesis import settings

from benchpy.libraries.builds import cache_folder, cached_builds, starts_with
from benchpy.libraries.discovery import installed, known_libraries
from benchpy.libraries.install import install, staging_folder

os.environ.pop("BENCHPY_INPUTS", None)  # a developer's own files must not answer for ours
os.environ["BENCHPY_LIB"] = "bundled"  # the default would be the newest that is fetched below
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def has_with_headers(version):
    found = [f for f in known_libraries() if starts_with(f.version, version)]
    return found and any((up / "include/dnnl.h").exists() for up in found[0].path.parents[:3])


def unpack_debian_package():
    """Debian 12's oneDNN 2.6.3 goes into benchpy's cache, which takes no root."""
    with staging_folder() as staging:
        (staging / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={staging}/lists", f"-oDir::Cache={staging}"]
        packages = ["libdnnl2=2.6.3-1", "libdnnl-dev=2.6.3-1", "ocl-icd-libopencl1"]
        # An empty configuration of hooks: those of the system would clean the system's cache.
        (staging / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n")
        apt += ["-c", str(staging / "apt.conf")]
        for command in (["update"], ["download", *packages]):
            subprocess.run([*apt, *command], cwd=staging, check=True, capture_output=True)
        for package in staging.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, staging], check=True)
        if not (cache_folder() / "2.6.3").exists():
            (staging / "usr").rename(cache_folder() / "2.6.3")


def pytest_sessionstart():
    """Fetches every library before any test is even collected, so that none can come too early."""
    if not any(installed(threadpool=True)):
        install("3.13-threadpool")
    for version in ("3.11", "3.13"):
        if not has_with_headers(version):
            install(version)
    if not has_with_headers("2.6"):
        try:
            unpack_debian_package()
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.exit(
                "The tests need oneDNN 2.6.3 with its headers, and could not get Debian 12's "
                f"libdnnl2 and libdnnl-dev ({error}). Set DNNLROOT to an install prefix of 2.6.3."
            )


@pytest.fixture(autouse=True)
def libraries_stay_as_they_were_fetched():
    """If one test could install a library for all, another could come to depend on it."""
    fetched = cached_builds()
    yield
    assert cached_builds() == fetched, "fetch it in pytest_sessionstart, or use another cache"


@pytest.fixture(params=["2.6", "bundled", "3.13"])
def lib(request):
    return request.param
