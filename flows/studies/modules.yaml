about: ARPC, MTDFA and WfrLoss on and off, in your preset (TPSAO-AMWNet, Table 9)
kind: classifier
every:
  {model.companion: null, model.learning_rate: 0.001,
   model.arpc: false, model.mtdfa: false, model.loss: cross-entropy}
variants:
  none: {}
  ARPC: {model.arpc: true}
  MTDFA: {model.mtdfa: true}
  WfrLoss: {model.loss: wfr}
  ARPC, MTDFA: {model.arpc: true, model.mtdfa: true}
  ARPC, WfrLoss: {model.arpc: true, model.loss: wfr}
  MTDFA, WfrLoss: {model.mtdfa: true, model.loss: wfr}
  all three: {model.arpc: true, model.mtdfa: true, model.loss: wfr}
  all three, TPSAO: {model.arpc: true, model.mtdfa: true, model.loss: wfr, model.learning_rate: null}
