import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from benchmarks.made_up import leaves
from pest_models.amwnet.network import build_network
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.amwnet.training import Course

BACKBONE = "vit_tiny_patch16_224"


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_a_short_trial_prepares_only_the_photos_it_reaches(tmp_path):
    dataset = leaves(tmp_path, per_class=48, side=32)
    settings = ClassifierSettings(
        backbone="resnet18", pretrained=False, image_size=32, epochs=2, learning_rate=1
    )
    whole, short = (Course(dataset, settings, 0, share=share) for share in (1, 0.25))
    assert len(short.train_photos) == len(whole.train_photos) / 2 == 91
    assert (short.job(settings).steps, whole.job(settings).steps) == (12, 46)
    assert short.weights == whole.weights


def test_kept_features_give_each_photo_the_whole_networks_embedding(tmp_path, two_threads):
    torch.manual_seed(0)
    save_file(timm.create_model(BACKBONE).state_dict(), weights := tmp_path / "trunk.safetensors")
    settings = ClassifierSettings(backbone=BACKBONE, weights=str(weights), image_size=48, epochs=2)
    course = Course(leaves(tmp_path / "leaves", per_class=6, side=64), settings, seed=0)
    network, lessons, _ = course.start
    plain = build_network(settings, len(course.classes)).eval()
    plain.load_state_dict(network.state_dict())

    everyone = np.arange(len(course.train_photos))
    with torch.no_grad():
        first, second = (
            plain.front(course.train_photos.batch(everyone, 0 * everyone + view)) for view in (0, 1)
        )
        wanted = plain.back.embed(first)
    assert torch.cdist(lessons.embeddings(network.back), wanted).argmin(1).tolist() == everyone.tolist()
    assert (
        (lessons.fetch(everyone, 0 * everyone + 1) - second).norm()
        < 0.02 * second.norm()
        < (first - second).norm()
    )
    assert torch.get_num_threads() == 2
