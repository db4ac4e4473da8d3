#include "onnx/model.h"

#include <onnx/onnx_pb.h>

#include <random>

#include "onnx/edit/steps.h"
#include "onnx/source.h"
#include "support/graphs.h"
#include "support/scratch.h"
#include "text_models.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Tensor kWeights = random_tensor(DType::f32, {1000});
const std::string_view kWeightBytes{kWeights.data<char>(), kWeights.bytes()};

// y = x + w, with `store` deciding where w keeps its elements.
std::string model_with(const std::function<void(onnx::TensorProto&)>& store) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(serialised("main (float[1000] x) => (float[1000] y) { y = Add(x, w) }")));
  onnx::TensorProto& weights = *model.mutable_graph()->add_initializer();
  weights.set_name("w");
  weights.set_data_type(onnx::TensorProto::FLOAT);
  weights.add_dims(1000);
  store(weights);
  return model.SerializeAsString();
}

std::string inline_model() {
  return model_with([](onnx::TensorProto& tensor) { tensor.set_raw_data(kWeightBytes); });
}

std::string external_model(const std::string& location, int64_t offset) {
  return model_with([&](onnx::TensorProto& tensor) {
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", std::to_string(offset))}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  });
}

Tensor weights_of(const Model& model) { return model.source().tensor(model.source().syntax.graph.initializers[0]); }

TEST(Model, LeavesWeightsWhereTheyLie) {
  const std::string listed = model_with([](onnx::TensorProto& tensor) {
    for (const double value : kWeights.to_reals()) tensor.add_float_data(static_cast<float>(value));
  });
  for (const std::string& file : {inline_model(), listed}) {
    const Bytes bytes = Bytes::copy_of(file);
    const Tensor weights = weights_of(Model::from_bytes(bytes, ""));
    EXPECT_EQ(weights.data(), bytes.data.get() + file.find(kWeightBytes));
    EXPECT_THAT(weights, IsCloseTo(kWeights, 0));
  }
}

TEST(Model, FilesHoldEditsThatWereNeverSaved) {
  edit::Draft draft(Model::from_bytes(Bytes::copy_of(inline_model()), ""));
  const Json rename = Json::object({{"do", "rename_tensor"}, {"name", "y"}, {"to", "sum"}});
  edit::apply_steps(draft, Json::array().push_back(rename), nullptr);
  const Tensor added = Tensor::filled(DType::f32, {2000}, 3);
  draft.set_weight("added", added);

  const Model model = Model::from_files(draft.model().files());
  const OnnxGraph& graph = model.source().syntax.graph;
  EXPECT_EQ(graph.outputs.at(0).name, "sum");
  EXPECT_THAT(weights_of(model), IsCloseTo(kWeights, 0));
  EXPECT_THAT(model.source().tensor(graph.initializers.at(1)), IsCloseTo(added, 0));
}

TEST(Model, ReadsExternalDataBeyondFourGigabytes) {
  constexpr int64_t kOffset = (int64_t{1} << 32) + 3;
  const Scratch folder;
  std::ofstream(folder / "w.bin").seekp(kOffset) << kWeightBytes;  // The hole takes no room.
  write_file(folder / "model.onnx", {external_model("w.bin", kOffset)});
  const Model model = Model::load(folder / "model.onnx");
  EXPECT_THAT(weights_of(model), IsCloseTo(kWeights, 0));
  EXPECT_THAT(weights_of(Model::from_files(model.files())), IsCloseTo(kWeights, 0));
}

TEST(Model, ReportsExternalDataThatIsShortOrOutsideItsFolder) {
  const Scratch folder;
  std::filesystem::create_directory(folder / "inner");
  write_file(folder / "w.bin", {kWeightBytes});
  write_file(folder / "inner/w.bin", {kWeightBytes});
  const auto note_for = [&](const std::string& location, int64_t offset) {
    const Bytes bytes = Bytes::copy_of(external_model(location, offset));
    const Diagnostics found = import_model(Model::from_bytes(bytes, folder / "inner/model.onnx")).diagnostics;
    return found.empty() ? "" : formatted("{}: {}", found[0].code.name, found[0].notes.at(0));
  };
  EXPECT_EQ(note_for("w.bin", 0), "");
  EXPECT_THAT(note_for("w.bin", 1), HasSubstr("external-data: `w` takes 4000 bytes from position 1"));
  EXPECT_THAT(note_for("../w.bin", 0), HasSubstr("must lie in the model's folder"));
  EXPECT_THAT(note_for(folder / "w.bin", 0), HasSubstr("must lie in the model's folder"));
}

TEST(Model, NeverTakesAFileThatIsCutShortForWhole) {
  const std::string file = inline_model();
  EXPECT_THAT(fault_of([&] { Model::from_bytes(Bytes::copy_of(file.substr(0, 2000)), "m"); }).message,
              HasSubstr("truncated"));
  for (size_t length = 0; length <= file.find(kWeightBytes) + kWeightBytes.size(); length += 7) {
    EXPECT_THROW(Model::from_bytes(Bytes::copy_of(file.substr(0, length)), "m"), Error) << length;
  }
}

TEST(Model, BlamesTheFileForAnyAlteredByte) {
  const std::string file = serialised(R"(
    main (float[n,4,6,6] x, bool flag) => (float[n,?] y)
        <float[2,4,1,1] w = {1,2,3,4,5,6,7,8}, int64[2] shape = {0,-1}, int64[1] one = {1}, int64[1] three = {3}> {
      c = Conv <strides = [2, 2], pads = [0, 0, 1, 1]> (x, w)
      p = MaxPool <kernel_shape = [2, 2]> (c)
      s = Slice(p, one, three, three)
      r = Reshape(s, shape)
      y = If(flag) <then_branch = a () => (t) { t = Softmax(r) }, else_branch = b () => (e) { e = Concat <axis = 1> (r, r) }>
    })");
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string altered = file;
    altered[random() % file.size()] = static_cast<char>(round % 2 == 0 ? random() : random() % 8);
    Diagnostics found;
    try {
      found = import_model(Model::from_bytes(Bytes::copy_of(altered), "m")).diagnostics;
    } catch (const Error& error) {
      found = error.diagnostics();
    }
    refused += has_errors(found) ? 1 : 0;
    for (const Diagnostic& each : found) EXPECT_EQ(each.code.blame, Blame::input) << round << ": " << each.message;
  }
  EXPECT_GT(refused, 1000);
}

TEST(Model, LocatesANodeByTheUsersOwnLineAndModule) {
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(inline_model()));
  const auto record = [&](const char* key, const char* value) {
    onnx::StringStringEntryProto& entry = *model.mutable_graph()->mutable_node(0)->add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  };
  record("pkg.torch.onnx.name_scopes", "['', 'cnn', 'cnn.3', 'add']");
  record("pkg.torch.onnx.stack_trace",
         "File \"net.py\", line 7, in forward\n  x\n  File \"/lib/torch/conv.py\", line 5");
  const Model loaded = Model::from_bytes(Bytes::copy_of(model.SerializeAsString()), "");
  EXPECT_EQ(loaded.source().syntax.graph.nodes[0].location, "File \"net.py\", line 7, in forward of module cnn.3");
}

TEST(Model, TellsItsFactsWithoutAnImport) {
  const ModelFacts facts = Model::from_bytes(Bytes::copy_of(inline_model()), "").facts();
  EXPECT_THAT(facts.operators, ElementsAre(std::pair("Add", 1)));
  EXPECT_EQ(facts.inputs.at(0).type, "f32[1000]");
  EXPECT_EQ(facts.parameters, 1000);
  EXPECT_EQ(facts.weight_bytes, 4000);
}

}  // namespace
}  // namespace cutaway
