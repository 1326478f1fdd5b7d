# Builds this checkout's main branch:
#   spack repo add packaging/spack/spack_repo/sluice && spack install sluice
from pathlib import Path

from spack.package import conflicts, depends_on, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Sluice(CMakePackage):
    """Keeps data coherent across host and GPU memories, and makes room when a GPU is full."""

    git = Path(__file__).resolve().parents[6].as_uri()
    version("main", branch="main")

    variant("shared", default=True, description="Build shared libraries")
    variant("cuda", default=False, description="Build the CUDA back end")
    variant("opencl", default=False, description="Build the OpenCL back end")
    variant("programs", default=True, description="Build sluice-replay, sluice-qualify and the other tools")

    requires("platform=linux")
    conflicts("%gcc@:11", msg="sluice needs C++20")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("boost@1.71:", type="build")
    depends_on("nlohmann-json@3.9:", type="build")
    depends_on("fmt@8:")
    depends_on("intel-tbb@2021:")
    depends_on("cuda@11.3:", when="+cuda")
    depends_on("hwloc@2.1:", when="+cuda")
    depends_on("opencl@2:", when="+opencl")
    depends_on("cli11@2:", type="build", when="+programs")
    depends_on("openblas", when="+programs")

    def cmake_args(self) -> list[str]:
        return [
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
            self.define_from_variant("SLUICE_CUDA", "cuda"),
            self.define_from_variant("SLUICE_OPENCL", "opencl"),
            self.define_from_variant("SLUICE_BUILD_PROGRAMS", "programs"),
            self.define("SLUICE_BUILD_TESTS", False),
        ]
