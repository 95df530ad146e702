"""A trained model, as it is saved and applied."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fieldsift.archive import Grid, Samples
from fieldsift.fitting.checkpoint import Checkpoint
from fieldsift.fitting.engine import Engine, seeded
from fieldsift.upscaling.constraints import conserve
from fieldsift.upscaling.geometry import Geometry
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.models.baselines import BiasCorrected, Interpolation
from fieldsift.upscaling.models.blend import Blend
from fieldsift.upscaling.models.cautious import Cautious, is_short
from fieldsift.upscaling.models.convolutional import Convolutional
from fieldsift.upscaling.models.default import Default
from fieldsift.upscaling.models.implicit import Implicit
from fieldsift.upscaling.options import COORDINATE_NETWORKS
from fieldsift.upscaling.resampling import Bicubic, fill_gaps
from fieldsift.upscaling.setting import Setting
from fieldsift.upscaling.windows import Window

KIND = "upscaler"
MODELS: dict[str, type[Interpolation]] = {
    "bicubic": Interpolation,
    "bicubic + bias": BiasCorrected,
    "default": Default,
    "cautious": Cautious,
    **dict.fromkeys(("srcnn", "residual-srcnn", "unet", "srgan"), Convolutional),
    **dict.fromkeys(COORDINATE_NETWORKS, Implicit),
}


@dataclass(frozen=True, eq=False)
class Upscaler:
    """`history` says what the model was trained on."""

    name: str
    model: Interpolation
    history: dict[str, Any]
    engine: Engine

    @classmethod
    def train(cls, name: str, lesson: Lesson) -> "Upscaler":
        """On a short archive, the default model is the cautious one."""
        pairs = lesson.pairs
        name = "cautious" if name == "default" and is_short(pairs) else name
        family = MODELS[name]
        design = family.plan(name, lesson)
        with seeded(lesson.run.seed):
            model = family(pairs.setting, design)
        model.learn(lesson)
        leads = pairs.source.samples.lead
        history = {
            "coarsened": pairs.coarse is None,
            "leads": [] if leads is None else np.unique(leads[pairs.split.train]).tolist(),
            "reading": pairs.source.options.for_new_files().model_dump(mode="json"),
            "loss": lesson.options.loss,
            "seed": lesson.run.seed,
            "fingerprint": pairs.fine.fingerprint,
        }
        return cls(name, model.eval(), history, lesson.engine)

    @classmethod
    def load(cls, checkpoint: Checkpoint | str | Path, device: str = "auto") -> "Upscaler":
        checkpoint = Checkpoint.of(checkpoint, KIND)
        description = checkpoint.description
        setting = Setting.from_checkpoint(description, checkpoint.datasets)
        with seeded(0):  # Loading leaves the caller's random numbers alone.
            model = MODELS[description["model"]](setting, description["design"])
        model.load_state_dict(checkpoint.weights)
        return cls(
            description["model"], model.eval(), description["history"], Engine.choose(device)
        )

    def to_checkpoint(self) -> Checkpoint:
        description, datasets = self.setting.to_checkpoint()
        description |= {"model": self.name, "design": self.model.design, "history": self.history}
        weights = {name: weight.cpu() for name, weight in self.model.state_dict().items()}
        return Checkpoint(KIND, description, weights, datasets)

    @property
    def setting(self) -> Setting:
        return self.model.setting

    @property
    def geometry(self) -> Geometry:
        return self.setting.geometry

    @property
    def names(self) -> tuple[str, ...]:
        return self.setting.names

    @property
    def coarsened(self) -> bool:
        """Whether its coarse fields were block means of the fine ones, not another source's."""
        return self.history["coarsened"]

    def window(self, grid: Grid) -> Window:
        """The cells of a fine archive that the model covers."""
        return Window.of_part(self.geometry.fine, grid)

    def coarsen(self, fine: np.ndarray) -> np.ndarray:
        return self.setting.coarsen(fine)

    def predict(
        self, coarse: np.ndarray, samples: Samples, indices: np.ndarray, repeat: int = 1
    ) -> np.ndarray:
        """Physical (n, variables, y, x) to the fine grid, and `repeat` - 1 times more beyond it."""
        growth = self.geometry.factor ** (repeat - 1)
        rows, columns = (size * growth for size in self.geometry.fine.shape)
        fine = np.empty((*coarse.shape[:2], rows, columns), np.float32)
        for part in self.setting.blocks(len(coarse), growth):
            inputs = self.setting.inputs(coarse[part], samples, indices[part])
            fields = self.model.predict(inputs, self.engine)
            for _ in range(repeat - 1):
                fields = self._again(fields)
            fine[part] = fields
        return fine

    def _again(self, fields: np.ndarray) -> np.ndarray:
        setting, factor, periodic = self.setting, self.geometry.factor, self.geometry.fine.periodic
        coarse = fill_gaps(setting.encode(fields), periodic)
        smooth = Bicubic.by(factor, fields.shape[-2:], periodic)(coarse)
        finer = setting.decode(self.model.repeat(coarse, smooth, self.engine))
        finer[np.isnan(fields).repeat(factor, axis=-2).repeat(factor, axis=-1)] = np.nan
        if isinstance(self.model, Blend):
            conserve(finer, fields, setting.variables, setting.conserved)
        return finer
