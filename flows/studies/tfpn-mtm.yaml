about: T-FPN and MTM on and off, in your preset
kind: detector
variants:
  both: {model.tfpn: true, model.mtm: true}
  T-FPN alone: {model.tfpn: true, model.mtm: false}
  MTM alone: {model.tfpn: false, model.mtm: true}
  neither: {model.tfpn: false, model.mtm: false}
