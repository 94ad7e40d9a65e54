# A 784-256-128-10 network on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence), from
# Debian's dataset-fashion-mnist.
data:
  train:
    images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  eval:
    images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
model:
  hidden_units: [256, 128]
  head: {type: classifier}
optimizer: {type: adagrad, learning_rate: 0.05}
train: {batch_size: 128, epochs: 5}
