about: TD-Det beside torchvision's detectors (TD-Det, Tables 2 and 3)
kind: detector
metrics: [test.ap50, val.ap50, test.ap, test.ap75, test.recall, time.step, time.photo, p_training, p_testing]
variants:
  FCOS: {model.preset: paper-rv, model.architecture: fcos, model.tfpn: false, model.mtm: false}
  RetinaNet: {model.preset: paper-rv, model.architecture: retinanet, model.tfpn: false, model.mtm: false}
  Faster R-CNN: {model.preset: paper-rv, model.architecture: faster-rcnn, model.tfpn: false, model.mtm: false}
  TD-Det RV: {model.preset: paper-rv}
  TD-Det PV: {model.preset: paper-pv}
  TD-Det fast: {model.preset: fast}
