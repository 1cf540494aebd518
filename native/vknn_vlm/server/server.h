// The command loop. Between two steps of the lanes it hands each new command to its protocol.
#pragma once

#include "engine/prompt.h"
#include "options.h"
#include "server/base_protocol.h"
#include "server/inbox.h"
#include "server/lanes.h"
#include "server/outbox.h"
#include "server/replies.h"

namespace vknn {

class Server {
public:
    Server(Engine& engine, const Options& options, Inbox& inbox, Outbox& outbox, Replies& replies);

    // Answers commands until the input ends.
    void run();

private:
    using Lane = Lanes::Lane;

    bool admit();
    void dispatch(Lane& lane, Command& command);
    void greet(int lane, int version);

    Engine& engine_;
    Inbox& inbox_;
    Outbox& outbox_;
    Replies& replies_;
    PromptResolver prompts_;
    BaseProtocol base_;
    Lanes lanes_;
};

}  // namespace vknn
