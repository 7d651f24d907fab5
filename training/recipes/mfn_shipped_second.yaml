# The second stage, with the paper's whole objective. It starts from the first stage's weights.
preset: perspective
optimiser: muon
warm_up: 20
weight_decay: 0.05
decay: 0.9
adversarial: 0.006
