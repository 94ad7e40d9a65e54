# Housing prices, from the Boston set of Harrison and Rubinfeld (1978) as split by TensorFlow's
# input_fn tutorial. Put its files beside this one, or give their paths:
#
#   troupe train examples/boston.yaml --workers 2 --ps 2 \
#     --set data.train=DIR/boston_train.csv --set data.eval=DIR/boston_test.csv
data:
  train: boston_train.csv
  eval: boston_test.csv
  label: MEDV
model:
  hidden_units: [10, 10]
train: {max_steps: 5000}
