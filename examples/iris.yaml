# Anderson's and Fisher's irises (CC BY 4.0, doi:10.24432/C56C76) as split by TensorFlow's tutorials.
# Put the files beside this one, or give their paths:
#
#   troupe train examples/iris.yaml \
#     --set data.train=DIR/iris_training.csv --set data.eval=DIR/iris_test.csv
data:
  train: iris_training.csv
  eval: iris_test.csv
  # The files' first line holds counts and class names, not column names.
  columns: [sepal_length, sepal_width, petal_length, petal_width, species]
  label: species
model:
  hidden_units: [10, 20, 10]
  dropout: 0.1
