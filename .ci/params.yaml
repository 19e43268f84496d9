# The smallest project that goes through every stage.
seed: 0
detectors:
  aphids:
    data: {sources: ["sample:tiny"]}
    model: {pretrained: false, steps: 4}
classifiers:
  pepper:
    data: {sources: ["sample:tiny"]}
    model: {pretrained: false, backbone: resnet18, image_size: 64, epochs: 1, search: {grid: 2}}
