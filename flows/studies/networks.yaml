about: AMWNet beside other networks, all from scratch by the paper's recipe (TPSAO-AMWNet, Table 10)
kind: classifier
every:
  {model.preset: paper, model.weights: null, model.companion_weights: null,
   model.learning_rate: 0.001, model.arpc: false, model.mtdfa: false, model.loss: cross-entropy}
variants: # timm has no ShuffleNetV2 or CMT: GhostNet and PVTv2 are their nearest kin there
  ResNeXt-50: {model.backbone: resnext50_32x4d}
  ResNet-50: {model.backbone: resnet50}
  DenseNet-121: {model.backbone: densenet121}
  MobileNetV1: {model.backbone: mobilenetv1_100}
  GhostNet: {model.backbone: ghostnet_100}
  EfficientNet-B0: {model.backbone: efficientnet_b0}
  RegNetX-200MF: {model.backbone: regnetx_002}
  PVTv2-B1: {model.backbone: pvt_v2_b1}
  TPSAO-AMWNet: {model.arpc: true, model.mtdfa: true, model.loss: wfr, model.learning_rate: null}
