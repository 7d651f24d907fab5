# The first half of MFN's training on one GPU, from scratch.
preset: street
edges: 2
batch: 64
learning_rate: 0.0008
warm_up: 200
decay: 0.4
final_rate: 0.2
perceptual: 0
style: 0
