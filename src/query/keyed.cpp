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
  rows::Delta& subset = by_nulls_[render::NullKeys(keys.nulls, keys.nulls + shape_->width())];
  if (!subset) subset = std::make_shared<rows::Rows>(shape_);
  subset->put(keys, number);
}

std::vector<Statement>& KeyedStatement::forms(const render::NullKeys& nulls) {
  std::vector<Statement>& forms = forms_[nulls];
  if (forms.empty()) {
    const render::KeyedQuery query = render_(nulls);
    forms.emplace_back(view_, query.per_key, result_, step_);
    if (!query.joined.empty()) forms.emplace_back(view_, query.joined, result_, step_);
  }
  return forms;
}

void KeyedStatement::run(Context& context, const KeySet& keys, rows::Consumer consume) {
  for (const auto& [nulls, rows] : keys.by_nulls()) {
    std::vector<Statement>& own = forms(nulls);
    const Arguments arguments(&rows, 1);
    // For one key the first form reads no more than the second, and may read far less.
    const bool joined =
        own.size() > 1 && rows->size() > 1 && own[1].cost(context, arguments) < own[0].cost(context, arguments);
    own[joined ? 1 : 0].run(context, arguments, consume);
  }
}

void KeyedStatement::validate(const rows::ShapePtr& keys) {
  for (const Statement& form : forms(render::NullKeys(keys->width()))) form.validate({&keys, 1});
}

}  // namespace ivm::query
