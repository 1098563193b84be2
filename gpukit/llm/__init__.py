"""Language models: their size, whether they fit, and how fast they run."""

import importlib
from types import ModuleType

from gpukit.llm.budget import Budget, DoesNotFit, Item, memory
from gpukit.llm.catalogue import load, models
from gpukit.llm.engine import Engine
from gpukit.llm.layout import Layout, state_bytes
from gpukit.llm.model import Model
from gpukit.llm.search import Ranking, Rejected, layouts
from gpukit.llm.serving import Serving, replay, serve
from gpukit.llm.training import TrainingStep, train
from gpukit.llm.training_runs import replay_training

__all__ = [
    "Budget",
    "DoesNotFit",
    "Engine",
    "Item",
    "Layout",
    "Model",
    "Ranking",
    "Rejected",
    "Serving",
    "TrainingStep",
    "layouts",
    "load",
    "memory",
    "models",
    "replay",
    "replay_training",
    "serve",
    "state_bytes",
    "train",
]


def __getattr__(name: str) -> ModuleType:
    if name == "simulation":  # it needs SimPy
        return importlib.import_module("gpukit.llm.simulation")
    raise AttributeError(f"module 'gpukit.llm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "simulation"])
