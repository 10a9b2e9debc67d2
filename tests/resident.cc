// Runs many `limber` commands in one process, which spares each test the time to load LLVM.
//
// Standard input is a socket. Each message on it is a working folder and a command line, with a
// zero byte after each word. The answer is the exit status, as one byte.

#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <vector>

#include "tools/cli/commands.h"

int main() {
  std::vector<char> message(1 << 20);
  while (true) {
    const ssize_t size = recv(STDIN_FILENO, message.data(), message.size(), 0);
    if (size <= 0) return 0;
    if (chdir(message.data()) != 0) return 1;
    std::vector<char*> words;
    for (ssize_t at = 0; at < size; at += std::strlen(&message[at]) + 1)
      words.push_back(&message[at]);
    words.push_back(nullptr);
    const char status = limber::tools::cli::RunCommandLine(words.size() - 2, &words[1]);
    std::fflush(nullptr);
    if (send(STDIN_FILENO, &status, 1, 0) != 1) return 1;
  }
}
