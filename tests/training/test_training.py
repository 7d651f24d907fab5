import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mfn_model import files, store
from mfn_model.mfn import ABLATIONS
from mfn_pipeline.cli import train as commands
from mfn_pipeline.errors import MfnError
from mfn_training import loop
from mfn_training.checkpoint import STATE, WEIGHTS, Checkpoint
from mfn_training.detector import DetectorTask
from mfn_training.inpainter import InpainterTask
from mfn_training.losses.features import Backbone
from mfn_training.optimiser import Muon
from mfn_training.recipe import RECIPES
from mfn_training.train import train
from support import ISOLATED, MFN, needs_namespace

SMALL = replace(RECIPES["mfn"], batch=2, crop=64, adversarial=0.01)
STAND_INS = {"prior_backbone": "resnet18.a1_in1k", "perceptual_backbone": "resnet18.a1_in1k"}


def total(task, seed=0):
    return sum(task(*task.batch(np.random.default_rng(seed))).values())


@pytest.mark.parametrize(
    "design",
    ["two_stream", "two_scale", "realtime", "street", *(f"realtime-{part}" for part in ABLATIONS)],
)
def test_a_few_steps_lower_the_loss_of_each_design(examples, design, tmp_path):
    torch.manual_seed(0)
    task = (
        DetectorTask(examples, SMALL, design, pretrained=True)
        if design in store.DETECTORS
        else InpainterTask(examples, SMALL, design)
    )
    optimiser, losses = torch.optim.Adam(task.network.parameters(), 1e-4), []
    for _ in range(3):
        losses.append(total(task))
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]
    store.save(task.network, design, tmp_path / WEIGHTS)
    assert store.load(tmp_path / WEIGHTS)[1] == design


@pytest.mark.parametrize("is_frozen", [False, True])
def test_frozen_norms_keep_their_statistics_while_weights_learn(
    examples, world, tmp_path, is_frozen
):
    recipe = replace(SMALL, steps=1, frozen_norms=is_frozen)
    task = DetectorTask(examples, recipe, "fast", pretrained=False)
    before = {name: value.clone() for name, value in store.own(task.network).items()}
    loop.optimise(task, loop.Run(tmp_path, np.inf, recipe, world))
    after = store.own(task.network)
    changed = {name.rpartition(".")[2] for name in after if not after[name].equal(before[name])}
    assert "weight" in changed and ("running_mean" in changed) != is_frozen


def test_muon_steps_about_equally_in_every_direction():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 6, 3)
    before = [parameter.detach().clone() for parameter in layer.parameters()]
    layer.weight.grad = torch.randn(6, 8, 3, 3) * torch.logspace(0, -1.5, 6).view(6, 1, 1, 1)
    layer.bias.grad = torch.ones(6)
    Muon(layer.parameters(), lr=0.01, weight_decay=0).step()
    sizes = torch.linalg.svdvals((layer.weight - before[0]).flatten(1))
    assert sizes.max() < 2 * sizes.min()
    assert torch.allclose(layer.bias, before[1] - 0.01)


def test_every_term_of_the_paper_recipe_is_live(examples, world, tmp_path):
    recipe = replace(RECIPES["paper"], steps=2, batch=1, crop=64, **STAND_INS)
    task = InpainterTask(examples, recipe, "paper")
    task.network.preset = replace(task.network.preset, tile=64)
    loop.optimise(task, loop.Run(tmp_path, np.inf, recipe, world))
    terms = task(*task.batch(np.random.default_rng(0)))
    assert terms.keys() == {
        "reconstruction",
        "prior",
        "perceptual",
        "style",
        "adversarial",
        "adversary",
    }
    weights = next(task.network.prompter.parameters()), next(task.adversary.parameters())
    for name, term in terms.items():
        slopes = torch.autograd.grad(term, weights, retain_graph=True, allow_unused=True)
        reached = [slope is not None and bool(slope.any()) for slope in slopes]
        assert reached == [name != "adversary", name == "adversary"], name
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert len(board.Tags()["scalars"]) == 6 and board.Images("preview")


def test_the_papers_schedule_and_backbones(world, monkeypatch):
    recipe, create = RECIPES["paper"], timm.create_model
    rates = [
        loop.Run(Path(), np.inf, recipe, world).learning_rate(n, 0) for n in (0, 180_000, 200_000)
    ]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-5])
    monkeypatch.setattr(
        timm, "create_model", lambda *a, **k: create(*a, **k | {"pretrained": False})
    )
    for name, count in ((recipe.prior_backbone, 4), (recipe.perceptual_backbone, 5)):
        assert len(Backbone(name, count)(torch.zeros(1, 3, 64, 64))) == count


def test_no_object_is_a_target(examples):
    """With the prior off, since its classifier looks at the whole tile."""
    task = InpainterTask(
        examples, replace(SMALL, prior=0, perceptual=0, style=0, adversarial=0), "street"
    )
    (tiles,) = task.batch(np.random.default_rng(0))
    tiles[:, 3, :20], tiles[:, -1, :20] = 255, 0
    other = tiles.clone()
    other[:, :3, :20] = 255 - other[:, :3, :20]
    assert task(tiles) == task(other)


@pytest.mark.parametrize(
    ("design", "architecture", "optimiser", "most_bytes"),
    [("perspective", "perspective", "muon", 1e8), ("fast", "two_stream", "adamw", 3e8)],
)
def test_resuming_is_exact(data, world, tmp_path, design, architecture, optimiser, most_bytes):
    def run(folder, minutes, optimiser=optimiser):
        recipe = replace(SMALL, steps=4, optimiser=optimiser)
        given = loop.Run(tmp_path / folder, minutes, recipe, world)
        return load_file(train(design, [data / "a"], given, None, None))

    whole, part = run("whole", np.inf), run("parts", 1e-9)
    assert torch.load(tmp_path / "parts" / STATE)["step"] == 1
    resumed = run("parts", np.inf)
    assert all(torch.equal(resumed[name], tensor) for name, tensor in whole.items())
    assert not all(torch.equal(part[name], tensor) for name, tensor in whole.items())
    assert (tmp_path / "parts" / STATE).stat().st_size < most_bytes
    with pytest.raises(MfnError, match=f"(?i)holds a run with {optimiser}"):
        run("parts", np.inf, "adamw" if optimiser == "muon" else "muon")
    with pytest.raises(MfnError, match=f"holds a run of '{architecture}'"):
        train("accurate", [data / "a"], loop.Run(tmp_path / "parts", 1, SMALL, world), None, None)


@pytest.mark.parametrize("design", ["fast", "accurate"])
def test_a_detector_run_of_release_0_1_goes_on_as_it_began(examples, data, world, tmp_path, design):
    """Its networks have their design's name, and its optimiser had one group."""
    task = DetectorTask(examples[:1], SMALL, design, pretrained=False)
    optimiser = torch.optim.AdamW([p for p in task.parameters() if p.requires_grad])
    total(task).backward()
    optimiser.step()
    old = Checkpoint(tmp_path, task, optimiser)
    old.advance(1.0)
    old.save()
    run = loop.Run(tmp_path, np.inf, replace(SMALL, steps=2), world)
    weights = train(design, [data / "a"], run, None, files.DETECTORS[design])
    state = torch.load(tmp_path / STATE)
    assert store.load(weights)[1] == design and state["step"] == 2
    assert {int(entry["step"]) for entry in state["optimiser"].values()} == {2}
    again = loop.Run(tmp_path / "again", np.inf, replace(SMALL, steps=1), world)
    assert store.load(train(design, [data / "a"], again, None, weights))[1] == design


def test_an_earlier_mfn_goes_on_as_it_began(data, tmp_path):
    """Until release 0.3, `realtime` was the default, and a checkpoint named no optimiser."""
    old, new = tmp_path / "old", tmp_path / "new"
    commands.train("mfn", [data / "a"], old, minutes=1e-6, preset="realtime")
    state = torch.load(old / STATE)
    del state["method"]
    torch.save(state, old / STATE)
    commands.train("mfn", [data / "a"], old, minutes=(state["spent"] + 1e-3) / 60)
    assert torch.load(old / STATE)["step"] == 2
    commands.train("mfn", [data / "a"], new, minutes=1e-6, start=str(old / WEIGHTS))
    assert [store.load(run / WEIGHTS)[1] for run in (old, new)] == ["realtime"] * 2


def test_from_scratch_opens_none_of_the_shipped_weights(data, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "load", None)
    commands.train("fast", [data / "a"], tmp_path, minutes=1e-6, from_scratch=True)
    monkeypatch.undo()
    ours, shipped = (
        store.load(p)[0].fine.weight for p in (tmp_path / WEIGHTS, files.DETECTORS["fast"])
    )
    assert (ours - shipped).abs().mean() > 0.01


@needs_namespace
def test_two_processes_share_their_gradients(data, world, tmp_path):
    (tmp_path / "r.yaml").write_text(
        "{steps: 1, batch: 2, crop: 64, prior: 0, perceptual: 0, style: 0}"
    )
    recipe = replace(SMALL, steps=1, prior=0.0, perceptual=0.0, style=0.0, adversarial=0.0)
    launch = [
        Path(sys.executable).with_name("torchrun"),
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29511",
        "--no-python",
    ]
    command = [
        MFN,
        "train",
        "mfn",
        data / "a",
        "--out",
        "two",
        "--recipe",
        "r.yaml",
        "--device",
        "cpu",
    ]
    subprocess.run(
        [*ISOLATED, *launch, *command],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
    )

    def moment(folder):
        state = torch.load(tmp_path / folder / STATE)["optimiser"]
        return torch.cat([entry["exp_avg"].flatten() for entry in state.values()])

    for rank in (0, 1):
        alone = loop.Run(tmp_path / str(rank), np.inf, recipe, world)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                loop._Batches,
                "__getitem__",
                lambda own, step, rank=rank: own._task.batch(
                    np.random.default_rng([0, rank, step])
                ),
            )
            train("perspective", [data / "a"], alone, None, files.INPAINTER)
    both, singles = moment("two"), torch.stack([moment("0"), moment("1")], 1)
    shares = torch.linalg.lstsq(singles, both[:, None]).solution
    assert shares.min() > 0.05 and torch.cosine_similarity(singles @ shares[:, 0], both, 0) > 0.99
