about: TD-Det PV on four backbones (TD-Det, Table 6)
kind: detector
every: {model.preset: paper-pv, model.weights: null}
variants:
  ResNet-50: {model.backbone: resnet50.tv_in1k}
  ResNet-101: {model.backbone: resnet101.tv_in1k}
  ResNeXt-50: {model.backbone: resnext50_32x4d.tv_in1k}
  ResNeXt-101: {model.backbone: resnext101_32x8d.tv_in1k}
