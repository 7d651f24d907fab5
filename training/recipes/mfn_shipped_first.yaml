# The first stage of the shipped MFN: from scratch, in two CPU processes.
preset: perspective
optimiser: muon
learning_rate: 0.002
weight_decay: 0.05
decay: 0.7
final_rate: 0.1
large_tiles: 0.15
edges: 2
perceptual: 0
style: 0
