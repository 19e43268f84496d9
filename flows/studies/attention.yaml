about: ARPC and MTDFA beside other modules (TPSAO-AMWNet, Tables 5 and 6)
kind: classifier
every:
  {model.companion: null, model.learning_rate: 0.001,
   model.arpc: false, model.mtdfa: false, model.loss: cross-entropy}
variants:
  none: {}
  pyramid convolution: {model.rival: pyramid}
  ARPC: {model.arpc: true}
  halo attention: {model.rival: halo}
  CBAM: {model.rival: cbam}
  polarized attention: {model.rival: polarized}
  MTDFA: {model.mtdfa: true}
