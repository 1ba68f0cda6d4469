"""What a LightGBM loop saves, and the booster that goes on from it."""

from collections.abc import Sequence

import lightgbm
import numpy as np
from msgspec import Struct

from medalist.storage import NativeFile


class Grown(Struct, frozen=True):
    model: NativeFile
    figures: np.ndarray
    """The loop's own, such as its best round."""

    @classmethod
    def of(cls, booster: lightgbm.Booster, *figures: float) -> Grown:
        return cls(NativeFile(".txt", booster.model_to_string().encode()), np.array(figures))

    def booster(self, fresh: lightgbm.Booster, matrices: Sequence[np.ndarray], finished: bool) -> lightgbm.Booster:
        """In place of `fresh`, whose training and validation sets were made of `matrices`."""
        earlier = lightgbm.Booster(model_str=self.model.content.decode())
        if finished:
            return earlier
        train, *valid = (
            lightgbm.Dataset(matrix, data.get_label(), weight=data.get_weight(), params=fresh.params)
            for data, matrix in zip([fresh.train_set, *fresh.valid_sets], matrices, strict=False)
        )
        train.set_categorical_feature(fresh.train_set.categorical_feature)
        return lightgbm.train(fresh.params, train, 1, valid, init_model=earlier, keep_training_booster=True)
