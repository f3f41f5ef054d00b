"""Which packages may be installed for a program, and at which versions beside a given torch."""

from collections.abc import Iterable

from packaging.specifiers import SpecifierSet
from packaging.version import Version

COMPANIONS = frozenset({"torchaudio", "torchvision", "torchcodec", "torch-tensorrt"})
"""Built against one torch, so they must come from the same source as it."""

# A report's imports are a stranger's choice. Only these are ever installed without `--with`.
_SAME_NAME = """
    accelerate datasets diffusers dill einops expecttest h5py hypothesis librosa lightning matplotlib mpmath networkx
    numpy omegaconf onnx onnxruntime onnxscript optree packaging pandas parameterized peft psutil pytest safetensors
    scipy setuptools soundfile sympy tabulate tensorboard tensordict timm tokenizers torch torchao torchaudio
    torchcodec torchmetrics torchvision tqdm transformers
"""
_DISTRIBUTIONS = {name: name for name in _SAME_NAME.split()} | {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "functorch": "torch",
    "opt_einsum": "opt-einsum",
    "pytorch_lightning": "pytorch-lightning",
    "sklearn": "scikit-learn",
    "torch_tensorrt": "torch-tensorrt",
    "torchgen": "torch",
    "triton": "torch",
    "typing_extensions": "torch",
    "yaml": "pyyaml",
}
_IMPLIED = {"torch.testing._internal": ("expecttest", "hypothesis", "pytest"), "torch.onnx": ("onnx", "onnxscript")}

_COMPILE_CEILINGS = (((2, 0), 10), ((2, 3), 11), ((2, 5), 12), ((2, 9), 13), ((2, 14), 14))
_IRREGULAR_AUDIO = {"1.7.1": "0.7.2", "2.0.0": "2.0.1", "2.0.1": "2.0.2"}
# torchcodec declares no torch, so the resolver cannot pair it.
_CODEC = {4: "<0.1", 5: "==0.1.*", 6: "==0.2.*", 7: ">=0.3,<0.6", 8: ">=0.6,<0.8", 9: ">=0.8,<0.10", 10: "==0.10.*"}


def distributions_for(modules: Iterable[str]) -> set[str]:
    """The well-known distributions behind some dotted module names. Any other module gets none."""
    wanted = set()
    for module in modules:
        if known := _DISTRIBUTIONS.get(module.partition(".")[0]):
            wanted.add(known)
        wanted.update(name for prefix, names in _IMPLIED.items() if module.startswith(prefix) for name in names)
    return wanted


def can_compile(torch: Version, python: str) -> bool:
    """`torch.compile` refuses the newest Pythons that a release installs on."""
    ceiling = next((minor for series, minor in _COMPILE_CEILINGS if torch.release[:2] <= series), 99)
    return torch.major < 2 or int(python.partition(".")[2]) <= ceiling


def has_tensorrt(torch: Version, python: str) -> bool:
    """Torch-TensorRT before 2.3 needs TensorRT 8, of which PyPI has whole wheels only up to Python 3.10."""
    return torch.release[:2] >= (2, 3) or int(python.partition(".")[2]) <= 10


def undeclared(package: str, torch: Version) -> dict[str, str]:
    """What a package imports beside this torch without asking for it, as requirements by name."""
    return {"tensorrt": "tensorrt==8.6.*"} if (package, torch.release[:2]) == ("torch-tensorrt", (2, 0)) else {}


def python_of_its_time(torch: Version) -> int:
    """The minor version of Python 3 to prefer when nobody asks for one."""
    if torch < Version("1.11"):
        return 8
    return 10 if torch.release[:2] <= (2, 0) else 11


def torch_behind(package: str, version: Version) -> Version | None:
    """The torch series that a release of torch or of a companion belongs to, where its number tells."""
    if package == "torch":
        return version
    major, minor = version.major, version.minor
    if package == "torchaudio" and (major, minor) < (2, 11):
        return Version(f"{major or 1}.{minor}")
    if package == "torchvision" and major == 0 and minor < 29:
        return Version(f"2.{minor - 15}" if minor >= 15 else f"1.{minor - 1}")
    return None


def paired(package: str, torch: Version) -> SpecifierSet:
    """The versions of a package that can work beside a release of torch. Where they pin torch, the resolver ends it."""
    major, minor = torch.major, torch.minor
    series = (major, minor)
    match package:
        case "torch":
            rule = f"=={major}.{minor}.*"
        case "torchaudio" if series >= (2, 11):
            rule = ">=2.11"
        case "torchaudio":
            regular = f"{0 if major == 1 else major}.{minor}.*"
            rule = f"=={_IRREGULAR_AUDIO.get(torch.base_version, regular)}"
        case "torchvision" if series >= (2, 14):
            rule = ">=0.29"
        case "torchvision":
            rule = f"==0.{minor + 1 if major == 1 else minor + 15}.*"
        case "torchcodec" if series > (2, 10):
            rule = ">=0.11"
        case "torchcodec":
            rule = _CODEC.get(minor, "<0") if major == 2 else "<0"
        case "torch-tensorrt" if series >= (2, 1):
            rule = f"=={major}.{minor}.*"
        case "torch-tensorrt":
            rule = "==1.4.*" if major == 2 else f"==1.{max(minor - 10, 0)}.*"
        case "numpy" if series < (1, 13):
            rule = "<1.24"
        case "numpy" if series < (2, 3):
            rule = "<2"
        # Old releases read `distutils.version` and `pkg_resources.packaging`.
        case "setuptools" if series < (1, 11):
            rule = "<59.6"
        case "setuptools" if series < (2, 2):
            rule = "<70"
        case _:
            rule = ""
    return SpecifierSet(rule)
