/* Puts code that is needed together side by side. The kernel maps a file 64 KiB at a time, so what one command or one
   kind of device needs would otherwise be resident in every process. The patterns are parts of mangled paths; one that
   no longer matches costs only some memory. */
SECTIONS {
  /* First, as the first match counts. Generic code is merged across its users, whichever of them it is named after. */
  .text.shared : {
    *(.text.*_4core* .text.*_5alloc* .text.*_3std* .text.*_9hashbrown* .text.*_4ureq*)
    /* The few functions of the groups below that every start calls. */
    *(.text.*9has_certs .text.*11check_level .text.*11rounds_done .text.*9Scheduler6cancel .text.*9Scheduler4ring)
  }
  .text.apart : {
    /* Commands that run once. */
    *(.text.*5admin6backup* .text.*5admin6doctor* .text.*5admin4eval* .text.*5admin6models* .text.*5admin7onboard*
      .text.*5admin13note_transfer* .text.*5admin7secrets* .text.*5admin6boards* .text.*7service7install*
      .text.*7service6system* .text.*7service10definition* .text.*7service9preflight*
      .text.*7control7listing* .text.*6daemon6reload* .text.*5admin5fleet* .text.*5admin11completions*
      .text.*5store8snapshot* .text.*5store7salvage* .text.*5store7erasure* .text.*5store7inspect*
      .text.*6memory8transfer* .text.*6memory10forgetting* .text.*9providers7checkup*
      .text.*7history3why* .text.*7history6period* .text.*7history6report* .text.*7history5chart* .text.*7history3csv*
      .text.*8messages7history* .text.*8hardware6upload* .text.*8hardware3usb* .text.*_10regex_lite*)
    /* A person at a terminal. */
    *(.text.*8terminal6editor* .text.*8terminal6screen* .text.*8terminal4live*)
    /* Other vendors' formats, and calls that a model wrote as text. */
    *(.text.*8dialects9responses* .text.*8dialects9anthropic* .text.*8dialects6gemini* .text.*9providers7refusal*
      .text.*8recovery4read*)
    /* TLS. */
    *(.text.*_6rustls* .text.*_6webpki* .text.*_16rustls_pki_types* .text.*_4ring* .text.ring_*)
    /* Other places for notes, and a model that Pinward starts. */
    *(.text.*6memory8markdown* .text.*9providers10supervisor*)
    /* MQTT. */
    *(.text.*8channels4mqtt* .text.*_7rumqttc* .text.*8hardware6remote* .text.*6remote7hearing*)
    /* Real pins and ports. */
    *(.text.*8hardware5linux* .text.*8hardware4link* .text.*8hardware7sensors* .text.*8hardware6boards*
      .text.*8channels6serial* .text.*_8gpiocdev* .text.*_5rppal* .text.*_10serialport*)
    /* Routines, controls, and edits of the config. */
    *(.text.*10automation8routines* .text.*8messages8routines* .text.*8commands8routines* .text.*5agent13routine_steps*
      .text.*8controls7climate* .text.*8controls5cover* .text.*8controls7counter* .text.*8controls8computed*
      .text.*8controls5ramps* .text.*7devices7control* .text.*7devices7formula* .text.*5kinds7climate* .text.*5kinds5cover*
      .text.*7devices8controls* .text.*6config4edit* .text.*_9toml_edit* .text.*6daemon11config_file*)
    /* Rules and schedules. */
    *(.text.*5rules6engine* .text.*5rules5parse* .text.*9condition5parse* .text.*5rules8commands*
      .text.*5rules6runner* .text.*5rules6replay* .text.*8messages9read_back* .text.*5rules9conflicts*
      .text.*9condition5words*
      .text.*5rules6safety* .text.*5rules6missed* .text.*5rules9translate* .text.*5rules10simulation*
      .text.*9schedules7pattern* .text.*9schedules4late* .text.*9schedules5draft*
      .text.*8messages9schedules* .text.*8messages5rules* .text.*8commands9schedules* .text.*8commands5rules*
      .text.*9schedules5edits* .text.*9schedules6timing* .text.*9schedules6runner* .text.*9schedules4runs*
      .text.*9schedules4view* .text.*9schedules7phrases* .text.*_6croner* .text.*_4jiff3fmt*)
  }
} INSERT AFTER .text;
