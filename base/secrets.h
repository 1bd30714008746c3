// Hides passwords, tokens and keys in command lines and environment variables.
#pragma once

#include <string>
#include <vector>

namespace clwatch {

// `words` are a command line, or variables as NAME=VALUE. Each secret in them becomes "***".
// No word grows, and masking twice changes nothing. docs/traces.md says what counts as a secret.
std::vector<std::string> MaskSecrets(std::vector<std::string> words);

}  // namespace clwatch
