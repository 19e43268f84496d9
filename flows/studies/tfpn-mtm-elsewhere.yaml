about: T-FPN and MTM added to torchvision's detectors (TD-Det, Tables 4 and 5)
kind: detector
every: {model.preset: paper-rv, model.tfpn: false, model.mtm: false}
variants:
  FCOS: {model.architecture: fcos}
  FCOS, T-FPN: {model.architecture: fcos, model.tfpn: true}
  FCOS, MTM: {model.architecture: fcos, model.mtm: true}
  RetinaNet: {model.architecture: retinanet}
  RetinaNet, T-FPN: {model.architecture: retinanet, model.tfpn: true}
  RetinaNet, MTM: {model.architecture: retinanet, model.mtm: true}
  Faster R-CNN: {model.architecture: faster-rcnn}
  Faster R-CNN, T-FPN: {model.architecture: faster-rcnn, model.tfpn: true}
  Faster R-CNN, MTM: {model.architecture: faster-rcnn, model.mtm: true}
