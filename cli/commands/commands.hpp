#pragma once

#include "cli/framework/command.hpp"

namespace mqstore::cli {

CommandInfo append_command();
CommandInfo check_in_disk_command();
CommandInfo copy_command();
CommandInfo diff_command();
CommandInfo dump_command();
CommandInfo dump_cq_command();
CommandInfo erase_command();
CommandInfo offsets_command();
CommandInfo query_offset_command();
CommandInfo rebuild_index_command();
CommandInfo repair_command();
CommandInfo replay_command();
CommandInfo reput_command();
CommandInfo resync_command();
CommandInfo send_command();
CommandInfo stat_command();
CommandInfo trace_command();
CommandInfo trim_command();
CommandInfo verify_command();

}  // namespace mqstore::cli
