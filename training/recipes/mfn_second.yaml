# The second half, with the paper's whole objective. It starts from the first half's weights.
preset: street
edges: 2
batch: 64
learning_rate: 0.0003
beta1: 0.5
decay: 0.7
perceptual: 0.08
style: 30
adversarial: 0.006
adversary_width: 32
perceptual_backbone: vgg16.tv_in1k
perceptual_maps: 4
