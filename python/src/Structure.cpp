#include "python/src/Structure.h"

#include "python/src/Define.h"
#include "runtime/Limits.h"

namespace graphjit::python {
namespace {

Imported moduleType("graphjit.nn._module", "Module");
Imported hidesTensors("graphjit._tree", "hides_tensors");
Imported listOfLeaf("graphjit._list", "of_leaf");
Imported fieldsOf("graphjit._tree", "fields_of");
Imported staticFieldsOf("graphjit._tree", "static_fields_of");
Imported rebuild("graphjit._tree", "rebuild");
Imported orderedDictType("collections", "OrderedDict");
Imported defaultDictType("collections", "defaultdict");

bool isNumber(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr());
}

bool isNamedTuple(nb::handle value) {
  return PyTuple_Check(value.ptr()) && nb::type_lookup(value.type(), "_fields");
}

/// Whether `value` is a dataclass or a dict of a class that `rebuild` knows.
bool isRecord(nb::handle value) {
  if (PyDict_Check(value.ptr()))
    return value.type().is(*orderedDictType) || value.type().is(*defaultDictType);
  return nb::type_lookup(value.type(), "__dataclass_fields__") && !moduleType.isTypeOf(value);
}

bool isLeaf(nb::handle value, Role role) {
  if (role == Role::Static || value.is_none() || PyUnicode_Check(value.ptr()) ||
      PyBytes_Check(value.ptr()))
    return false;
  if (PyBool_Check(value.ptr()))
    return role == Role::Value;
  if (asVariable(value))
    return role != Role::Argument;
  if (moduleType.isTypeOf(value))
    return role == Role::Primal;
  return isNumber(value) || isArray(value) || nb::isinstance<Spec>(value);
}

bool isHashable(nb::handle value) {
  if (PyObject_Hash(value.ptr()) != -1)
    return true;
  PyErr_Clear();
  return false;
}

/// Whether a function traced for one constant holds for the other. An object that can change counts
/// by identity, and what was read of it is guarded.
bool isSame(nb::handle lhs, nb::handle rhs) {
  if (lhs.is(rhs))
    return true;
  if (!lhs || !rhs || !lhs.type().is(rhs.type()) || asVariable(lhs) || moduleType.isTypeOf(lhs))
    return false;
  if (PyFloat_Check(lhs.ptr()))
    return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(lhs.ptr())) ==
           std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(rhs.ptr()));
  if (isNumpy(lhs))
    return lhs.attr("tobytes")().equal(rhs.attr("tobytes")());
  return isHashable(lhs) && lhs.equal(rhs);
}

} // namespace

void Structure::add(nb::handle value, Role role, Leaves &leaves, int depth) {
  if (!limits::tree_depth.admits(depth))
    refuse<ValueError>(limits::tree_depth.refusal());
  if (!limits::tree_size.admits(nodes.size()))
    refuse<ValueError>(limits::tree_size.refusal());
  PyObject *object = value.ptr();
  auto addLeaf = [&](Kind kind, nb::object leaf) {
    nodes.push_back({kind});
    leaves.push_back(std::move(leaf));
  };
  auto addItems = [&](Kind kind, nb::handle type) {
    nb::tuple items(value);
    nodes.push_back({kind, items.size(), nb::borrow(type)});
    for (nb::handle item : items)
      add(item, role, leaves, depth + 1);
  };

  if (role != Role::Static &&
      (asTensorObject(value) || isNumber(value) || (isNumpy(value) && !PyUnicode_Check(object)))) {
    addLeaf(Kind::Leaf, nb::borrow(value));
  } else if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) {
    addItems(PyList_Check(object) ? Kind::List : Kind::Tuple, {});
  } else if (PyDict_CheckExact(object)) {
    nb::dict items = nb::steal<nb::dict>(PyDict_Copy(object));
    addDict(items.size());
    for (auto [key, item] : items) {
      nodes.push_back({Kind::Constant, 0, nb::borrow(key)});
      add(item, role, leaves, depth + 1);
    }
  } else if (isNamedTuple(value)) {
    addItems(Kind::Tuple, value.type());
  } else if (role != Role::Static && isTensorList(value)) {
    addLeaf(Kind::Rows, value.attr("_leaf"));
  } else if (isLeaf(value, role)) {
    addLeaf(Kind::Leaf, nb::borrow(value));
  } else if (isRecord(value) && !(role == Role::Static && isHashable(value))) {
    addRecord(value, role, leaves, depth);
  } else {
    addConstant(value, role);
  }
}

void Structure::addRecord(nb::handle value, Role role, Leaves &leaves, int depth) {
  auto fields = nb::cast<nb::dict>((*fieldsOf)(value));
  nb::frozenset fixed((*staticFieldsOf)(value.type()));
  nodes.push_back({Kind::Record, fields.size(), nb::borrow(value.type())});
  for (auto [key, item] : fields) {
    nodes.push_back({Kind::Constant, 0, nb::borrow(key)});
    add(item, fixed.contains(key) ? Role::Static : role, leaves, depth + 1);
  }
}

void Structure::addConstant(nb::handle value, Role role) {
  bool isContainer = PyDict_Check(value.ptr()) || PyList_Check(value.ptr());
  // Nothing would tell when such a thing has changed.
  if (role != Role::Value && !isHashable(value) && (isContainer || !nb::hasattr(value, "__dict__")))
    refuse<TypeError>(role == Role::Static
                          ? "a static argument must be hashable, which " + show(value) + " is not"
                          : show(value) + " is no tensor, no tree and not hashable; pass a "
                                          "tuple, a list, a dict or a dataclass");
  if (role == Role::Primal && !value.is_none() && nb::cast<bool>((*hidesTensors)(value)))
    refuse<TypeError>(show(value) + " is no tree, so what it holds would be passed over; make it a "
                                    "dataclass or a module, or pass its tensors or `variables()`");
  nodes.push_back({Kind::Constant, 0, nb::borrow(value)});
}

class Structure::Builder {
public:
  Builder(const Structure &structure, std::span<const nb::object> leaves)
      : next(structure.nodes.data()), leaves(leaves) {}

  nb::object build() {
    const Node &node = *next++;
    switch (node.kind) {
    case Kind::Leaf:
      return leaf();
    case Kind::Rows:
      return (*listOfLeaf)(leaf());
    case Kind::Constant:
      return node.object;
    case Kind::Tuple:
    case Kind::List: {
      nb::list items;
      for (size_t i = 0; i < node.count; ++i)
        items.append(build());
      if (node.object)
        return (*rebuild)(node.object, items);
      return node.kind == Kind::List ? nb::object(items) : nb::tuple(items);
    }
    case Kind::Dict:
    case Kind::Record:
      break;
    }
    nb::dict items;
    for (size_t i = 0; i < node.count; ++i) {
      nb::object key = build();
      items[key] = build();
    }
    return node.object ? (*rebuild)(node.object, items) : items;
  }

private:
  nb::object leaf() {
    if (used == leaves.size())
      refuse<ValueError>("there are too few leaves for the structure");
    return leaves[used++];
  }

  const Node *next;
  std::span<const nb::object> leaves;
  size_t used = 0;
};

nb::object Structure::build(std::span<const nb::object> leaves) const {
  return Builder(*this, leaves).build();
}

nb::object Structure::build(std::span<const Tensor> leaves) const {
  if (nodes.front().kind == Kind::Leaf)
    return toPython(leaves.front());
  Leaves objects;
  objects.reserve(leaves.size());
  for (const Tensor &leaf : leaves)
    objects.push_back(toPython(leaf));
  return build(objects);
}

std::string Structure::step(const Node &parent, size_t index, nb::handle key) {
  if (parent.kind == Kind::Tuple && parent.object)
    return "." + from<std::string>(nb::object(parent.object.attr("_fields")[index]));
  if (!key)
    return "[" + std::to_string(index) + "]";
  if (parent.kind == Kind::Record && nb::hasattr(parent.object, "__dataclass_fields__"))
    return "." + from<std::string>(key);
  return "[" + show(key) + "]";
}

class Structure::Matcher {
public:
  Matcher(const Structure &structure, const std::string &problem)
      : next(structure.nodes.data()), problem(problem) {}

  void match(nb::handle value, const std::string &path) {
    const Node &node = *next++;
    auto expect = [&](bool holds, const std::string &expected) {
      if (!holds)
        refuse<TypeError>(problem + ": `" + path + "` is " + show(value) + ", where " + expected +
                          " is expected");
    };
    switch (node.kind) {
    case Kind::Leaf:
      expect(isLeaf(value, Role::Value), "a tensor");
      leaves.push_back(nb::borrow(value));
      return;
    case Kind::Rows:
      expect(isTensorList(value), "a TensorList");
      leaves.push_back(value.attr("_leaf"));
      return;
    case Kind::Constant:
      expect(isSame(node.object, value), show(node.object));
      return;
    case Kind::Tuple:
    case Kind::List:
      expect((PyTuple_Check(value.ptr()) || PyList_Check(value.ptr())) &&
                 nb::len(value) == node.count &&
                 (!node.object || !isNamedTuple(value) || value.type().is(node.object)),
             node.kind == Kind::List
                 ? "a list of " + std::to_string(node.count) + " (only a TensorList can grow)"
                 : "a tuple of " + std::to_string(node.count));
      for (size_t i = 0; i < node.count; ++i)
        match(nb::object(value[i]), path + step(node, i, {}));
      return;
    case Kind::Dict:
    case Kind::Record:
      break;
    }
    if (node.object)
      expect(value.type().is(node.object), std::string("a ") + nb::type_name(node.object).c_str());
    else
      expect(PyDict_Check(value.ptr()), "a dict");
    auto items = nb::cast<nb::dict>(node.object ? (*fieldsOf)(value) : nb::borrow(value));
    expect(items.size() == node.count, "one with " + std::to_string(node.count) + " entries");
    for (size_t i = 0; i < node.count; ++i) {
      nb::handle key = next++->object;
      expect(items.contains(key), "one with the key " + show(key));
      match(nb::object(items[key]), path + step(node, i, key));
    }
  }

  Leaves leaves;

private:
  const Node *next;
  const std::string &problem;
};

Leaves Structure::match(nb::handle value, const std::string &root,
                        const std::string &problem) const {
  Matcher matcher(*this, problem);
  matcher.match(value, root);
  return std::move(matcher.leaves);
}

const Structure::Node *Structure::walk(const Node *node, const std::string &path,
                                       const Visitor &visit) const {
  const Node &parent = *node++;
  visit(parent, path);
  bool hasKeys = parent.kind == Kind::Dict || parent.kind == Kind::Record;
  for (size_t i = 0; i < parent.count; ++i) {
    nb::handle key = hasKeys ? nb::handle(node++->object) : nb::handle();
    node = walk(node, path + step(parent, i, key), visit);
  }
  return node;
}

std::vector<std::string> Structure::names(const std::string &root) const {
  std::vector<std::string> names;
  walk(nodes.data(), root, [&](const Node &node, const std::string &path) {
    if (node.kind == Kind::Leaf || node.kind == Kind::Rows)
      names.push_back(path);
  });
  return names;
}

std::vector<bool> Structure::areLists() const {
  std::vector<bool> flags;
  for (const Node &node : nodes)
    if (node.kind == Kind::Leaf || node.kind == Kind::Rows)
      flags.push_back(node.kind == Kind::Rows);
  return flags;
}

std::vector<std::pair<std::string, nb::object>>
Structure::constants(const std::string &root) const {
  std::vector<std::pair<std::string, nb::object>> constants;
  walk(nodes.data(), root, [&](const Node &node, const std::string &path) {
    if (node.kind == Kind::Constant)
      constants.emplace_back(path, node.object);
  });
  return constants;
}

Structure Structure::weakened(nb::handle onEnd) const {
  Structure copy = *this;
  for (Node &node : copy.nodes) {
    if (node.kind != Kind::Constant)
      continue;
    PyTypeObject *type = Py_TYPE(node.object.ptr());
    node.isWeak = PyType_SUPPORTS_WEAKREFS(type) &&
                  (type->tp_richcompare == PyBaseObject_Type.tp_richcompare ||
                   moduleType.isTypeOf(node.object));
    if (node.isWeak)
      node.object = nb::weakref(node.object, onEnd);
  }
  return copy;
}

bool Structure::hasEnded() const {
  return std::ranges::any_of(
      nodes, [](const Node &node) { return node.isWeak && node.object().is_none(); });
}

bool Structure::operator==(const Structure &other) const {
  return std::ranges::equal(nodes, other.nodes, [](const Node &lhs, const Node &rhs) {
    if (lhs.kind != rhs.kind || lhs.count != rhs.count)
      return false;
    return lhs.isWeak ? !rhs.object.is_none() && lhs.object().is(rhs.object)
                      : isSame(lhs.object, rhs.object);
  });
}

int Structure::traverse(visitproc visit, void *arg) const {
  for (const Node &node : nodes)
    Py_VISIT(node.object.ptr());
  return 0;
}

std::vector<Tensor> toTensors(const Leaves &leaves, Sharing sharing) {
  std::vector<Tensor> tensors;
  tensors.reserve(leaves.size());
  for (const nb::object &leaf : leaves)
    tensors.push_back(toTensor(leaf, sharing));
  return tensors;
}

void bindTrees(nb::module_ &module) {
  nb::enum_<Role>(module, "Role", "Decides what the leaves of a tree are.")
      .value("ARGUMENT", Role::Argument)
      .value("VALUE", Role::Value)
      .value("OPERAND", Role::Operand)
      .value("PRIMAL", Role::Primal)
      .value("STATIC", Role::Static);

  nb::class_<Structure>(module, "Structure", "All of a tree but its leaves.")
      .def(
          "build", [](const Structure &self, const Leaves &leaves) { return self.build(leaves); },
          nb::sig("def build(self, leaves: collections.abc.Sequence[object], /) -> typing.Any"))
      .def("match", &Structure::match, "value"_a.none(), "root"_a, "problem"_a)
      .def("names", &Structure::names)
      .def("are_lists", &Structure::areLists)
      .def("constants", &Structure::constants);

  module.def(
      "flatten",
      [](nb::handle value, Role role) {
        std::pair<Leaves, Structure> tree;
        tree.second.add(value, role, tree.first);
        return tree;
      },
      "value"_a.none(), "role"_a,
      nb::sig("def flatten(value: object, role: Role) -> tuple[list[typing.Any], Structure]"));
}

} // namespace graphjit::python
