"""The bleeding model's accuracy beside a ResNet-50's, on the same folds of the same frames.

The ResNet keeps its ImageNet weights, which are downloaded; only its last layer is trained.
"""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from transformers import ResNetModel

from benchmarks.harness import DATA
from core.progress import Progress
from core.runtime.device import choose_device
from core.runtime.store import ModelStore
from core.training.examples import gather
from core.training.metrics import Bootstrap
from core.training.recipes.bleeding import source_weights
from core.training.recipes.registry import RECIPES
from core.training.splits import split_by_patient

IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@torch.inference_mode()
def features_of(frames: np.ndarray) -> np.ndarray:
    resnet, features = ResNetModel.from_pretrained("microsoft/resnet-50").eval(), []
    for batch in torch.from_numpy(frames).split(8):
        scaled = (batch / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_SPREAD)
        with choose_device("cpu").autocast():
            features.append(resnet(scaled.permute(0, 3, 1, 2)).pooler_output.flatten(1).float())
    return torch.cat(features).numpy()


def main() -> None:
    recipe = RECIPES["bleeding"]
    examples, _ = gather(recipe.rows(DATA / "train" / "bleeding"), recipe.example, Progress())
    features, abnormal = features_of(examples["frame"]), examples["abnormal"]
    probabilities = np.empty(len(abnormal))
    for held_out in split_by_patient(recipe, examples):
        weights = source_weights(examples["patient"][~held_out], abnormal[~held_out])
        layer = LogisticRegression(max_iter=1000)
        layer.fit(features[~held_out], abnormal[~held_out], weights / weights.mean())
        probabilities[held_out] = layer.predict_proba(features[held_out])[:, 1]
    bootstrap = Bootstrap(examples["patient"])
    ours = ModelStore().card("bleeding").evaluation
    assert ours
    print("| Figure | Capsight | ResNet-50 |\n|---|---|---|")
    for key, peer in bootstrap.classification(abnormal, probabilities, probabilities > 0.5).items():
        cells = [f"{f.value:.3f} ({f.low:.3f}–{f.high:.3f})" for f in (ours.figures[key], peer)]
        print(f"| {peer.label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
