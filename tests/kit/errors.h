#pragma once

#include <gmock/gmock.h>

#include "loden/core/error.h"

// Expects `statement` to throw an Error with that code, whose message contains `text`.
#define LODEN_EXPECT_ERROR(statement, error_code, text)                                     \
  EXPECT_THAT([&] { statement; }, /* NOLINT(bugprone-unused-raii) */                        \
              testing::Throws<::loden::Error>(testing::AllOf(                               \
                  testing::Property(&::loden::Error::code, ::loden::ErrorCode::error_code), \
                  testing::Property(&::loden::Error::what, testing::HasSubstr(text)))))
