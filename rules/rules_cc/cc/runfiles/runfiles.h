// Finds a program's runfiles. Here they are always a folder, so no manifest is read.
#pragma once

#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace rules_cc { namespace cc { namespace runfiles {

class Runfiles {
 public:
  using Variables = std::vector<std::pair<std::string, std::string>>;

  virtual ~Runfiles() {}

  // Each of these returns a new object, or a null pointer and the reason in `error`.
  static Runfiles* CreateForTest(std::string* error = nullptr) { return CreateForTest("", error); }
  static Runfiles* CreateForTest(const std::string& repository, std::string* error = nullptr) {
    return Create("", "", Variable("TEST_SRCDIR"), repository, error);
  }
  static Runfiles* Create(const std::string& argv0, std::string* error = nullptr) { return Create(argv0, "", error); }
  static Runfiles* Create(const std::string& argv0, const std::string& repository, std::string* error = nullptr) {
    return Create(argv0, "", Variable("RUNFILES_DIR"), repository, error);
  }
  static Runfiles* Create(const std::string& argv0, const std::string& manifest, const std::string& folder,
                          std::string* error = nullptr) {
    return Create(argv0, manifest, folder, "", error);
  }
  static Runfiles* Create(const std::string& argv0, const std::string& /* manifest */, const std::string& folder,
                          const std::string& repository, std::string* error = nullptr) {
    for (const std::string& place : {folder, argv0 + ".runfiles"}) {
      struct stat status;
      if (stat(place.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return new Runfiles(place, repository);
    }
    if (error) *error = "cannot find runfiles (argv0=\"" + argv0 + "\")";
    return nullptr;
  }

  // Returns where a file would be, or "" if the path is not normalised.
  std::string Rlocation(const std::string& path) const { return Rlocation(path, repository_); }
  std::string Rlocation(const std::string& path, const std::string& repository) const {
    const std::string fenced = "/" + path + "/";
    for (const char* bad : {"/./", "/../"}) {
      if (fenced.find(bad) != std::string::npos) return "";
    }
    if (path.empty() || path.find("//") != std::string::npos) return "";
    if (path[0] == '/') return path;
    const std::size_t slash = path.find('/');
    const auto found = mapping_.find(repository + "," + path.substr(0, slash));
    const bool is_mapped = slash != std::string::npos && found != mapping_.end();
    return folder_ + "/" + (is_mapped ? found->second + path.substr(slash) : path);
  }

  // What a child process needs in order to find the same runfiles.
  const Variables& EnvVars() const { return variables_; }

  std::unique_ptr<Runfiles> WithSourceRepository(const std::string& repository) const {
    return std::unique_ptr<Runfiles>(new Runfiles(folder_, repository));
  }

 private:
  Runfiles(const std::string& folder, const std::string& repository)
      : folder_(folder),
        repository_(repository),
        variables_{{"RUNFILES_MANIFEST_FILE", ""}, {"RUNFILES_DIR", folder}, {"JAVA_RUNFILES", folder}} {
    std::ifstream lines(folder + "/_repo_mapping");
    for (std::string line; std::getline(lines, line);) {
      const std::size_t comma = line.rfind(',');
      if (comma != std::string::npos) mapping_[line.substr(0, comma)] = line.substr(comma + 1);
    }
  }

  static std::string Variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
  }

  std::string folder_;
  std::string repository_;
  Variables variables_;
  // From "the repository that asks,the name that it uses" to the folder's name.
  std::map<std::string, std::string> mapping_;
};

}}}
