#include "query/keyed.hpp"

namespace ivm::query {

rows::Grouping grouping_of(const algebra::Rel& rel) {
  rows::Grouping result{{}, rows::Sameness::kEquality, {}};
  for (const algebra::Key& key : plan::keys_of(rel)) {
    const size_t column = algebra::position(rel.inputs[0]->cols, key.col);
    if (!key.dependent) result.hashed.push_back(column);
    result.compared.emplace_back(column, key.dependent ? rows::Sameness::kImage : rows::Sameness::kEquality);
  }
  return result;
}

void KeySet::add(rows::Row keys, int64 number) {
  rows::Delta& subset = by_nulls_[render::NullKeys(keys.nulls, keys.nulls + shape_->width() - further_)];
  if (!subset) subset = std::make_shared<rows::Rows>(shape_);
  subset->put(keys, number);
}

KeyedStatement::Forms& KeyedStatement::forms(const render::NullKeys& nulls) {
  Forms& forms = forms_[nulls];
  if (!forms.per_key) {
    const render::KeyedQuery query = render_(nulls);
    if (!query.joined.empty()) forms.joined.emplace(view_, query.joined, result_, step_);
    if (!query.resumed.empty()) forms.resumed.emplace(view_, query.resumed, result_, step_);
    forms.per_key.emplace(view_, query.per_key, result_, step_);
  }
  return forms;
}

void KeyedStatement::run(Context& context, const KeySet& keys, rows::Consumer consume) {
  // The planner does not see the gain of the resumed form. Without its indexes, that costs at least twice as much.
  constexpr double kMostResumedCost = 1.5;
  for (const auto& [nulls, rows] : keys.by_nulls()) {
    Forms& own = forms(nulls);
    const Arguments arguments(&rows, 1);
    const auto costs_less = [&](std::optional<Statement>& form, double factor) {
      return form && form->cost(context, arguments) < factor * own.per_key->cost(context, arguments);
    };
    // For one key the form for each key reads no more than the join, and may read far less.
    const bool joined = rows->size() > 1 && costs_less(own.joined, 1);
    const bool resumed = !joined && !own.per_key.value().may_be_pruned() && costs_less(own.resumed, kMostResumedCost);
    (joined ? own.joined : resumed ? own.resumed : own.per_key).value().run(context, arguments, consume);
  }
}

void KeyedStatement::validate(const rows::ShapePtr& keys) {
  const Forms& own = forms(render::NullKeys(keys->width()));
  for (const auto* form : {&own.per_key, &own.joined, &own.resumed}) {
    if (*form) (*form)->validate({&keys, 1});
  }
}

}  // namespace ivm::query
