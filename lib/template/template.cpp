#include "lib/template/template.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "lib/base/budget.hpp"
#include "lib/template/library.hpp"
#include "lib/template/tree.hpp"
#include "lib/template/values.hpp"

namespace orch::tmpl {
namespace {

using Kind = Statement::Kind;

// A value, or a part of one that keeps the whole alive. So looking into large data copies nothing.
using Held = std::shared_ptr<const Value>;

constexpr int max_depth = 300;
constexpr std::size_t step_cost = 32;

Held hold(Value value) { return std::make_shared<const Value>(std::move(value)); }
Held borrow(const Value& value) { return {Held(), &value}; }

const Value& element_of(const Value& collection, const Value& key) {
  const Value& all = plain(collection);
  if (all.is(Value::Kind::object) && key.is(Value::Kind::text)) {
    return all.object().contains(key.text()) ? all[key.text()] : missing_member(collection);
  }
  if (!all.is(Value::Kind::list) || !key.is(Value::Kind::integer)) {
    fail(Fault::invalid, "{} cannot be indexed by {}", all.kind_name(), key.kind_name());
  }
  if (static_cast<std::size_t>(key.integer()) >= all.list().size()) {
    fail(Fault::invalid, "the index is out of range for a list of {}", all.list().size());
  }
  return all.list()[key.integer()];
}

class Renderer {
 public:
  Renderer(const Tree& tree, const Functions& functions, bool strict)
      : tree_(tree), functions_(functions), strict_(strict) {}

  std::string render(const Statements& body, Held dot) {
    auto outer_variables = std::exchange(variables_, {{"$", dot}});
    std::string outer_text = std::exchange(out_, {});
    run(body, dot);
    variables_ = std::move(outer_variables);
    return std::exchange(out_, std::move(outer_text));
  }

 private:
  enum class Flow { onward, break_, continue_ };

  void descend() {
    if (++depth_ > max_depth)
      fail(Fault::too_large, "the nesting goes deeper than the limit of {} levels", max_depth);
    budget_.spend(step_cost);
  }

  Flow run(const Statements& body, const Held& dot) {
    descend();
    Flow flow = Flow::onward;
    for (auto statement = body.begin(); statement != body.end() && flow == Flow::onward; ++statement) {
      try {
        flow = run(*statement, dot);
      } catch (const TemplateError&) {
        throw;
      } catch (const Error& error) {
        throw TemplateError(statement->line, error.what());
      }
    }
    --depth_;
    return flow;
  }

  Flow run(const Statement& statement, const Held& dot) {
    switch (statement.kind) {
      case Kind::break_: return Flow::break_;
      case Kind::continue_: return Flow::continue_;
      case Kind::text: write(statement.text); break;
      case Kind::include: write(include(statement.text, evaluate(statement.pipeline, dot))); break;
      case Kind::print: {
        const Held value = evaluate(statement.pipeline, dot);
        if (statement.pipeline.variables.empty()) write(value->is_null() ? "<no value>" : show(*value));
        break;
      }
      default: return control(statement, dot);
    }
    return Flow::onward;
  }

  void write(std::string_view text) {
    check_size(out_.size() + text.size());
    budget_.spend(step_cost + text.size());
    out_ += text;
  }

  std::string include(const std::string& name, Held dot) {
    const auto found = tree_.named.find(name);
    if (found == tree_.named.end()) fail(Fault::invalid, "no template is defined by that name");
    return render(found->second, std::move(dot));
  }

  Flow control(const Statement& statement, const Held& dot) {
    const std::size_t outer_variables = variables_.size();
    const Held value = evaluate(statement.pipeline, dot);
    Flow flow = Flow::onward;
    if (statement.kind == Kind::range) {
      if (!loop(statement, value)) flow = run(statement.otherwise, dot);
    } else if (is_true(*value)) {
      flow = run(statement.body, statement.kind == Kind::with ? value : dot);
    } else {
      flow = run(statement.otherwise, dot);
    }
    variables_.resize(outer_variables);
    return flow;
  }

  // False if there was nothing to loop over.
  bool loop(const Statement& statement, const Held& collection) {
    const Strings& names = statement.pipeline.variables;
    const std::size_t outer_variables = variables_.size();
    const auto step = [&](Value key, const Held& element) {
      variables_.resize(outer_variables);
      if (names.size() == 2) variable(names[0]) = hold(std::move(key));
      if (!names.empty()) variable(names.back()) = element;
      return run(statement.body, element) != Flow::break_;
    };
    const Value& all = plain(*collection);
    if (all.is(Value::Kind::object)) {
      for (const auto& [key, member] : all.object()) {
        if (!step(key, {collection, &member})) break;
      }
    } else if (all.is(Value::Kind::integer)) {
      for (std::int64_t i = 0; i < all.integer() && step(i, hold(i));) ++i;
    } else if (all.is(Value::Kind::list) || all.is_null()) {
      for (std::size_t i = 0; i < all.list().size() && step(i, {collection, &all.list()[i]});) ++i;
    } else {
      fail(Fault::invalid, "range cannot loop over {}", all.kind_name());
    }
    return is_true(all);
  }

  Held& variable(std::string_view name) {
    for (auto& [known, value] : variables_ | std::views::reverse) {
      if (known == name) return value;
    }
    fail(Fault::invalid, "the variable {} is not set here", printable(name));
  }

  Held evaluate(const Pipeline& pipeline, const Held& dot) {
    descend();
    Held value = pipeline.commands.empty() ? hold({}) : nullptr;
    for (const Command& command : pipeline.commands)
      value = evaluate(command[0], std::span(command).subspan(1), value, dot);
    for (const std::string& name : pipeline.variables) {
      if (pipeline.declares) variables_.emplace_back(name, value);
      variable(name) = value;
    }
    --depth_;
    return value;
  }

  Held evaluate(const Term& term, std::span<const Term> arguments, const Held& piped, const Held& dot) {
    budget_.spend(step_cost);
    if (term.kind == Term::Kind::function && term.fields.empty())
      return call(term.name, arguments, piped, dot);
    Held value = subject(term, dot);
    if (term.kind == Term::Kind::dot && value->is_null() && !strict_) return value;
    const bool has_arguments = !arguments.empty() || piped;
    for (const std::string& name :
         term.fields | std::views::take(term.fields.size() - (has_arguments ? 1 : 0)))
      value = member(value, name);
    if (!has_arguments) return value;
    // The one method with an argument that templates use: a service's .Tags.Contains.
    if (term.fields.back() != "Contains")
      fail(Fault::invalid, ".{} takes no arguments", printable(term.fields.back()));
    return hold(holds(*value, piped ? *piped : *evaluate(arguments[0], {}, nullptr, dot)));
  }

  Held subject(const Term& term, const Held& dot) {
    switch (term.kind) {
      case Term::Kind::literal: return borrow(term.value);
      case Term::Kind::dot: return dot;
      case Term::Kind::variable: return variable(term.name);
      case Term::Kind::pipeline: return evaluate(term.inner[0], dot);
      default: return call(term.name, {}, nullptr, dot);
    }
  }

  Held member(const Held& value, const std::string& name) const {
    if (const Value* found = find_member(*value, name)) return {value, found};
    if (!plain(*value).is(Value::Kind::object))
      fail(Fault::invalid, "cannot read .{} of {}", printable(name), plain(*value).kind_name());
    if (strict_) fail(Fault::invalid, "there is no key {}", quote(name));
    return {value, &missing_member(*value)};
  }

  Held call(const std::string& name, std::span<const Term> terms, const Held& piped, const Held& dot) {
    std::vector<Held> values;
    for (const Term& term : terms) {
      values.push_back(evaluate(term, {}, nullptr, dot));
      if ((name == "and" || name == "or") && is_true(*values.back()) == (name == "or")) return values.back();
    }
    if (piped) values.push_back(piped);
    Held result;
    try {
      result = apply(name, values);
    } catch (const TemplateError&) {
      throw;
    } catch (const Error& error) {
      fail(error.fault(), "in {}: {}", name, error.what());
    }
    // Values never change, so for the two functions that change a map, its variable gets the new one.
    const bool changes_map = name.ends_with("set") && !functions_.contains(name) && !terms.empty();
    if (changes_map && terms[0].kind == Term::Kind::variable && terms[0].fields.empty())
      variable(terms[0].name) = result;
    return result;
  }

  Held apply(const std::string& name, const std::vector<Held>& values) {
    Call call;
    for (const Held& value : values) call.arguments.push_back(value.get());
    if (const auto supplied = functions_.find(name); supplied != functions_.end())
      return hold(supplied->second(call));
    const Builtin* builtin = find_builtin(name);
    if (builtin == nullptr) fail(Fault::unsupported, "this function is not available here");
    if (call.size() < builtin->fewest || call.size() > builtin->most) {
      fail(Fault::invalid, "it cannot take {}", counted(std::ssize(values), "argument"));
    }
    if (builtin->run == nullptr) return apply_special(name, call, values);
    if (name != "len") {
      for (const Held& value : values) budget_.spend_on(*value);
    }
    Held result = hold(builtin->run(call));
    budget_.spend_on(*result);
    return result;
  }

  // The functions that need more than their arguments' values.
  Held apply_special(std::string_view name, const Call& call, const std::vector<Held>& values) {
    if (name == "and" || name == "or") return values.back();
    if (name == "executeTemplate")
      return hold(include(call.text(0), values.size() > 1 ? values[1] : hold({})));
    if (name == "index") {
      const Value* found = values[0].get();
      for (std::size_t i = 1; i < call.size(); ++i) found = &element_of(*found, call[i]);
      return {values[0], found};
    }
    if (name.ends_with("Set") || name.ends_with("SetX")) budget_.spend_on(*values.back());
    Held result = hold(use_scratch(scratch_, name, call));
    budget_.spend_on(*result);
    return result;
  }

  const Tree& tree_;
  const Functions& functions_;
  bool strict_;
  std::string out_;
  std::vector<std::pair<std::string_view, Held>> variables_;
  Value::Object scratch_;
  Budget budget_;
  int depth_ = 0;
};

}  // namespace

const Strings& task_function_names() {
  static const Strings names = {
      "env",          "envOrDefault",  "datacenters", "node",           "nodes",        "mustEnv",
      "file",         "key",           "keyExists",   "keyOrDefault",   "ls",           "safeLs",
      "tree",         "safeTree",      "service",     "services",       "secret",       "secrets",
      "nomadService", "nomadServices", "nomadVar",    "nomadVarExists", "nomadVarList", "nomadVarListSafe",
      "pkiCert",      "connect",       "caLeaf",      "caRoots"};
  return names;
}

Template::Template(std::string_view text, const Syntax& syntax)
    : tree_(std::make_shared<Tree>(parse(text, syntax))) {}

std::string Template::render(const Value& data, const Functions& functions, bool error_on_missing_key) const {
  return Renderer(*tree_, functions, error_on_missing_key).render(tree_->main, borrow(data));
}

}  // namespace orch::tmpl
