#include "runtime/settings/configuration.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "runtime/settings/settings.hpp"

namespace heddle::runtime {
namespace {

using Variables = Configuration::Variables;

Configuration of_lines(std::string_view text) {
  Configuration configuration;
  configuration.add_lines(text, "my.conf");
  return configuration;
}

TEST(ConfigurationFiles, ReadAlikeHoweverTheyAreTypedAndSaved) {
  const Variables wanted{{"HEDDLE_LOG_FILE", "/a b/c#1=2"}, {"NVSHMEM_DEBUG", "INFO"}, {"NVSHMEM_INFO", ""}};
  std::mt19937 random(1);
  const auto any = [&](std::vector<std::string> choices) { return choices[random() % choices.size()]; };
  for (int round = 0; round < 500; ++round) {
    const std::string end = any({"\n", "\r\n", "\r"});
    std::string text =
        any({"", "\xef\xbb\xbf"}) + any({"", "# a title" + end, end, "NVSHMEM_DEBUG=earlier" + end});
    for (const auto& [name, value] : wanted) {
      const std::string quote = any({"", "\"", "'"});
      text += any({"", "  ", "\t", "export "}) + name + any({"=", " = ", "\t="}) + quote + value + quote +
              any({"", " ", " # why", "\t#\"x"}) + end + any({"", end, "  # NVSHMEM_DEBUG=no" + end});
    }
    const Configuration read = of_lines(text);
    ASSERT_EQ(read.variables, wanted) << text;
    ASSERT_TRUE(read.remarks.empty()) << text;
  }
}

TEST(ConfigurationFiles, ALineThatIsLeftOutIsNamed) {
  for (const std::string line : {"NVSHMEM_DEBUG", "NVSHMEM_DEBUG: INFO=1", "nvshmem_debug=INFO",
                                 "UCX_TLS=tcp", "NVSHMEM_DEBUG=\"INFO", "NVSHMEM_DEBUG='a' b", "[section]"}) {
    const Configuration read = of_lines("HEDDLE_ROUTE=peer\r\n" + line);
    EXPECT_EQ(read.variables, (Variables{{"HEDDLE_ROUTE", "peer"}}));
    ASSERT_EQ(remarks_on_settings(read).size(), 1U) << line;
    EXPECT_TRUE(remarks_on_settings(read)[0].starts_with("my.conf, line 2 is ignored"));
  }
  EXPECT_NE(of_lines({"\xff\xfeN\0V\0", 6}).remarks.at(0).find("UTF-16"), std::string::npos);
}

TEST(ConfigurationFiles, ABadValueOrNameIsGivenWithItsLine) {
  EXPECT_NE(parse_settings(of_lines("\nHEDDLE_ROUTE=pigeon"))
                .refusal.find("\"pigeon\" (my.conf, line 2) is not valid"),
            std::string::npos);
  EXPECT_TRUE(remarks_on_settings(of_lines("HEDDLE_ROUT=peer"))
                  .at(0)
                  .starts_with("HEDDLE_ROUT (my.conf, line 1) is not"));
}

TEST(ConfigurationFiles, OneThatCannotBeReadIsNamedUnlessItIsOptionalAndAbsent) {
  for (const auto& [path, why] :
       {std::pair{"/no/such.conf", "No such file"}, {"/", "directory"}, {"/dev/zero", "larger than 1M"}}) {
    Configuration configuration;
    configuration.add_file("/no/such.conf", true);
    configuration.add_file(path, false);
    ASSERT_EQ(configuration.remarks.size(), 1U);
    EXPECT_NE(configuration.remarks[0].find(why), std::string::npos) << configuration.remarks[0];
  }
}

TEST(ConfigurationFiles, TheNamedOneWinsOverTheUsersAndBothOverTheEnvironment) {
  std::string home = testing::TempDir() + "heddle-XXXXXX";
  ASSERT_NE(mkdtemp(home.data()), nullptr);
  std::ofstream(home + "/.nvshmem.conf") << "NVSHMEM_B=home\nNVSHMEM_C=home\n";
  std::ofstream(home + "/named.conf") << "NVSHMEM_C=named";
  const auto in_a_process_of_its_own = [&] {
    for (const char* name : {"NVSHMEM_A", "NVSHMEM_B", "NVSHMEM_C"}) setenv(name, "set", 1);
    setenv("HOME", home.c_str(), 1);
    setenv("NVSHMEM_CONF_FILE", (home + "/named.conf").c_str(), 1);
    Variables found = process_configuration().variables;
    std::cerr << found["NVSHMEM_A"] << ' ' << found["NVSHMEM_B"] << ' ' << found["NVSHMEM_C"];
    std::_Exit(0);
  };
  EXPECT_EXIT(in_a_process_of_its_own(), testing::ExitedWithCode(0), "^set home named$");
  std::filesystem::remove_all(home);
}

}  // namespace
}  // namespace heddle::runtime
