#include "model/export/export.hpp"

#include <protozero/pbf_reader.hpp>
#include <set>

#include "model/results/trained_model.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using Names = std::multiset<std::string>;

/// The strings or messages under one tag of a protocol buffer.
std::vector<std::string> fields(const std::string& message, protozero::pbf_tag_type tag) {
  std::vector<std::string> found;
  for (protozero::pbf_reader reader(message); reader.next(tag);) {
    found.push_back(reader.get_string());
  }
  return found;
}

/// The tags are those of onnx.proto.
Names names_in(const std::string& graph, int list_tag, int name_tag) {
  Names names;
  for (const std::string& item : fields(graph, list_tag))
    names.insert(fields(item, name_tag).at(0));
  return names;
}

std::string export_error(const std::string& keys, ExportFormat format) {
  const Folder folder;
  folder.write("shop.csv", shop_table(50));
  Workspace workspace(folder.job("data: {train: shop.csv, label: y}\n" + keys), disk(), ignore);
  const Model& model = workspace.model();
  return error_of([&] { require_exportable(model, format); });
}

}  // namespace

TEST_CASE("export: each name in an ONNX graph is defined once, whatever the columns are called") {
  const Folder folder;
  folder.write("a.csv",
               "class,class_,logits,prediction,troupe:0,dnn/logits/bias,c,c_ids,y\n"
               "1,2,3,4,5,6,a,7,no\n2,3,4,5,6,7,b,8,yes\n");
  const Job job = folder.job(R"(
data: {train: a.csv, label: y}
features:
  - {type: hashed, column: c, buckets: 5, embedding: 2}
  - {type: numeric, column: [class, class_, logits, prediction, "troupe:0", dnn/logits/bias, c_ids]}
model: {hidden_units: [2]}
train: {max_steps: 1})");
  train(job);
  Workspace workspace(job, disk(), ignore);
  std::string log;
  export_model(*TrainedModel::load(workspace, 1, ignore), ExportFormat::onnx, disk(),
               folder / "a.onnx", [&](std::string_view line) { log += line; });

  const std::string graph = fields(folder.read("a.onnx"), 7).at(0);
  Names defined = names_in(graph, 11, 1);
  CHECK(defined == Names{"class__", "class_", "logits_", "prediction", "troupe:0",
                         "dnn/logits/bias", "c_ids", "c_ids_"});
  CHECK(names_in(graph, 12, 1) == Names{"class", "logits", "probabilities"});
  defined.merge(names_in(graph, 5, 8));
  defined.merge(names_in(graph, 1, 2));
  for (const std::string& name : defined) CHECK(defined.count(name) == 1);
  CHECK_HAS(log, "`class` is taken, so this input is called `class__`");
}

TEST_CASE("export: what a format cannot hold is known without any weights") {
  const auto table = [](const std::string& size) {
    return "model: {hidden_units: [2]}\nfeatures: {type: hashed, column: [shop, tags], " + size +
           ", embedding: 4}";
  };
  CHECK_HAS(export_error(table("growing: true"), ExportFormat::onnx), "no growing tables");
  CHECK(export_error(table("growing: true"), ExportFormat::safetensors).empty());
  CHECK_HAS(export_error(table("buckets: 1e12"), ExportFormat::safetensors), "limit of 1 TB");
  CHECK_HAS(export_error(table("buckets: 1e12"), ExportFormat::onnx), "weights` is over the 2 GB");
  // Each of the two tables takes 1.6 GB, and then 0.8 GB.
  CHECK_HAS(export_error(table("buckets: 1e8"), ExportFormat::onnx), "the model is over the 2 GB");
  CHECK(export_error(table("buckets: 5e7"), ExportFormat::onnx).empty());
}

}  // namespace troupe::test
