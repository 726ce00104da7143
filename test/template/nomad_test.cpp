// Each output is what Nomad 1.11.3 rendered.
#include <array>
#include <string_view>
#include <utility>

#include "lib/base/formats/json.hpp"
#include "lib/template/template.hpp"
#include "lib/template/values.hpp"
#include "test/support/catch.hpp"

namespace orch::tmpl {
namespace {

constexpr auto seen_in_nomad = std::to_array<std::pair<std::string_view, std::string_view>>({
    {R"x({{$c := parseJSON `{"n":7,"l":[1,2]}`}}{{$c.n | divide 2}} {{$c.n}} {{toJSON $c}} {{add 1 $c.n}} {{contains 1 $c.l}} {{contains 1.0 $c.l}} {{(parseYAML "k: 7").k | divide 2}})x",
     R"x(3.5 7 {"l":[1,2],"n":7} 8 false true 3)x"},
    {R"x({{hmacSHA256Hex "message" "key"}} {{sprig_sha512sum "a" | sprig_trunc 16}} {{sprig_adler32sum "abc"}} {{sprig_hello}})x",
     R"x(6e9ef29b75fffc5b7abae527d58fdadb2fe42e7219011976917343065f58ed4a 1f40fc92da241694 38600999 Hello!)x"},
    {R"x({{parseJSON `{"z":1.5,"s":"a\"\n\u0001é","t":{"u":{"v":true},"k":[1,"a"]},"a b":null,"e":{},"l":[{"x":1,"m":{"n":2}},{"x":2}],"m":[[1],[{"q":1}],2],"n":[],"k.1":2}` | toTOML}})x",
     "\"k.1\" = 2.0\nm = [[1.0], [{q = 1.0}], 2.0]\nn = []\ns = \"a\\\"\\n\\u0001é\"\nz = "
     "1.5\n\n[e]\n\n[[l]]\n  x = 1.0\n  [l.m]\n    n = 2.0\n\n[[l]]\n  x = 2.0\n\n[t]\n  k = [1.0, \"a\"]\n  "
     "[t.u]\n    v = true"},
    {R"x({{toTOML (sprig_dict "a" 1 "b" (sprig_dict "c" "d") "f" 0.00001)}})x",
     "a = 1\nf = 0.00001\n\n[b]\n  c = \"d\""},
    {R"x({{toTOML "a"}} {{toTOML (sprig_list 1 2)}})x", R"x("a" [1, 2])x"},
    {R"x({{$d := sprig_dict "p" (sprig_dict)}}{{$_ := sprig_set $d.p "k" 1}}{{$_ = sprig_set (index $d "p") "l" 2}}{{$_ = sprig_set (sprig_get $d "p") "m" 3}}{{$d}})x",
     R"x(map[p:map[k:1 l:2 m:3]])x"},
    {R"x({{$in := sprig_dict}}{{$out := sprig_list (sprig_dict "in" $in)}}{{$same := $in}}{{$copy := sprig_deepCopy $in}}{{$_ := sprig_set $same "a" 1}}{{$out}} {{$copy}})x",
     R"x([map[in:map[a:1]]] map[])x"},
    {R"x({{$d := parseJSON `{"a":{"x":1},"b":{"x":2}}`}}{{$held := $d.a.x}}{{range $d}}{{$_ := sprig_unset . "x"}}{{end}}{{$d}} {{$held}})x",
     R"x(map[a:map[] b:map[]] 1)x"},
    {R"x({{$d := sprig_dict "a" 1}}{{$_ := mergeMap $d (sprig_dict "a" 2 "b" 2)}}{{$d}}{{$_ = sprig_mergeOverwrite $d (sprig_dict "a" 3)}}{{$d}})x",
     R"x(map[a:1 b:2]map[a:3 b:2])x"},
    {R"x({{sprig_merge (parseJSON `{"a":0,"b":"","c":false,"d":null,"e":{"x":1},"f":[1],"g":1,"h":{"x":1},"i":[]}`) (parseJSON `{"a":1,"b":"x","c":true,"d":1,"e":{"x":2,"y":2},"f":[2],"g":{"x":1},"h":1,"i":[1],"j":null}`) | toJSON}})x",
     R"x({"a":1,"b":"x","c":true,"d":1,"e":{"x":1,"y":2},"f":[1],"g":1,"h":{"x":1},"i":[1]})x"},
    {R"x({{sprig_mergeOverwrite (parseJSON `{"a":1,"b":"x","c":true,"d":1,"e":{"x":1,"z":1},"f":[1],"g":1,"h":{"x":1},"i":[1]}`) (parseJSON `{"a":0,"b":"","c":false,"d":null,"e":{"x":2},"f":[2],"g":{"x":1},"h":1,"i":[],"j":null}`) | toJSON}})x",
     R"x({"a":0,"b":"","c":false,"d":null,"e":{"x":2,"z":1},"f":[2],"g":{"x":1},"h":1,"i":[],"j":null})x"},
    {R"x({{$d := sprig_dict "a" (sprig_dict "b" 1)}}{{sprig_dig "a" "b" 0 $d}} {{sprig_dig "a" "c" 0 $d}} {{sprig_pluck "a" $d $d (sprig_dict)}} {{sprig_keys}} {{sprig_deepEqual $d (sprig_deepCopy $d)}})x",
     R"x(1 0 [map[b:1] map[b:1]] [] true)x"},
    {R"x({{$s := scratch}}{{$s.Set "a" 1}}{{scratch.Get "a"}} {{$s.Key "b"}} {{$s.MapSet "m" "k" 1}}{{$m := $s.Get "m"}}{{$s.MapSetX "m" "k" 2}}{{2 | $s.MapSet "m" "l"}}{{$m}} {{$s.MapValues "m"}} {{$s.MapValues "a"}} {{$s.Get "none"}})x",
     R"x(1 false map[k:1 l:2] [1 2] [] <no value>)x"},
    {R"x({{printf "%T %T %T %T %T %T" 1 1.5 "a" true (sprig_list) (sprig_dict)}} {{printf "%T" nil}})x",
     R"x(int float64 string bool []interface {} map[string]interface {} <nil>)x"},
    {R"x({{printf "%05v|%+v|%.2v|%6.2f|%e|%g|%G|%U|%q|%#x|%#o|%08b|% d|%c" 12 3 3.14159 2.5 1234.5 0.00001 1e-7 233 97 255 8 5 4 233}})x",
     R"x(00012|3|3.1|  2.50|1.234500e+03|1e-05|1E-07|U+00E9|'a'|0xff|010|00000101| 4|é)x"},
    {R"x({{printf "%-*s|%*d|%.*f|%[1]d" 4 "a" 3 7 1 2.55}})x", R"x(a   |  7|2.5|4)x"},
    {R"x({{printf "%d|%t|%s|%s|%d" "a" "b" true nil}} {{printf "a" 1 "b"}} {{printf "100%"}} {{printf "%z" 1}})x",
     R"x(%!d(string=a)|%!t(string=b)|%!s(bool=true)|%!s(<nil>)|%!d(MISSING) a%!(EXTRA int=1, string=b) 100%!(NOVERB) %!z(int=1))x"},
    {R"x({{printf "%q|%+q|%#q|%#v|% x|%5.2s|%q" "\a\b\f\v\x00\x7f\u00a0\u0085é\xff\t" "é" "a" "a" "ab" "abc" (sprig_list "a" "b")}} {{printf "%q" (sprig_dict "a" "b")}})x",
     R"x("\a\b\f\v\x00\x7f\u00a0\u0085é\xff\t"|"\u00e9"|`a`|"a"|61 62|   ab|["a" "b"] map["a":"b"])x"},
    {R"x({{index "abc" 1}} {{index (sprig_list 1 2) 1}} {{slice "abc" 1 2}} {{slice (sprig_list 1 2 3) 0 1 2}} {{index (sprig_dict) "a"}} {{index (splitToMap "," "=" "a=1") "b"}}|{{(sprig_split "," "a")._1}}|)x",
     R"x(98 2 b [1] <no value> ||)x"},
    {R"x({{html "\x00<"}} {{js "\u2028é\x7f`"}} {{urlquery "a/b~" 1 2}} {{print nil}} {{print 1.0 0.00001 -0.5}} {{html nil}})x",
     "�&lt; \\u2028é\177` a%2Fb~1+2 <nil> 1 1e-05 -0.5 &lt;no value&gt;"},
    {R"x({{"ab" | replaceAll "" "-"}} {{"" | replaceAll "" "-"}} {{sprig_replace "" "." "é"}} {{split "" "ab"}} {{sprig_splitList "," ""}} {{trimSpace "\u00a0\v a\f\u2003"}} {{split "," "\u00a0a,b\v"}} {{sprig_trim "\v\u0085a"}})x",
     R"x(-a-b- - .é. [a b] [] a [a b] a)x"},
    {R"x({{toTitle "it's a_b c-d e.f 1a gH x:y éa"}} {{sprig_title "it's a_b c-d e.f 1a gH"}} {{sprig_untitle "Ab CD e-F"}} {{sprig_initials "ab  cd\tef"}} {{toUpper "ßé"}} {{sprig_nospace "a b\tc\n"}})x",
     R"x(It's A_b C-D E.f 1A GH X:y Éa It'S A_b C-D E.F 1a GH ab cD e-F ace ßÉ abc)x"},
    {R"x({{sprig_int "0x10"}} {{sprig_int "010"}} {{sprig_int "08"}} {{sprig_int "1.0"}} {{sprig_int "1.5"}} {{sprig_int "1e3"}} {{sprig_int " 1"}} {{sprig_int "+1"}} {{sprig_int "-0b11"}} {{sprig_int "1_000"}} {{sprig_int 2.9}} {{sprig_int true}} {{sprig_int nil}} {{sprig_atoi "+4"}} {{sprig_atoi "x"}} {{sprig_float64 "+1e2"}} {{sprig_toDecimal "0777"}} {{sprig_toDecimal 9}})x",
     R"x(16 8 0 1 0 0 0 1 -3 1000 2 1 0 4 0 100 511 0)x"},
    {R"x({{parseInt "+5"}} {{parseInt "010"}} {{parseFloat "+.5"}} {{parseFloat ""}} {{parseBool "T"}} {{parseBool ""}} {{parseJSON ""}} {{parseYAML ""}} {{parseJSON "null"}})x",
     R"x(5 10 0.5 0 true false map[] map[] <no value>)x"},
    {R"x({{minimum 1 2.5 | divide 2}} {{maximum 3 2.5 | divide 2}} {{divide 0 1.0}} {{modulo 3 -7}} {{divide 2 -7}} {{multiply 0.1 3}})x",
     R"x(0 1 +Inf -1 -3 0.30000000000000004)x"},
    {R"x({{sprig_add}} {{sprig_biggest 1 "3"}} {{sprig_maxf 1 2.5}} {{sprig_minf 1.5 "2"}} {{sprig_round 2.555 2}} {{sprig_round 2.4 0 0.3}} {{sprig_round -2.6 0}} {{sprig_ceil "1.1"}})x",
     R"x(0 3 2.5 1.5 2.56 3 -3 2)x"},
    {R"x({{sprig_seq 3}}|{{sprig_seq 0}}|{{sprig_seq 2 -1}}|{{sprig_seq 0 2 5}}|{{sprig_seq 5 2 0}}|{{sprig_seq 5 -2 0}}|{{sprig_seq}}|{{sprig_until -2}}|{{sprig_untilStep 3 0 1}})x",
     R"x(1 2 3|1 0|2 1 0 -1|0 2 4||5 3 1||[0 -1]|[])x"},
    {R"x({{sprig_all 1 "a"}} {{sprig_all 1 ""}} {{sprig_any 0 "a"}} {{sprig_any}} {{sprig_plural "a" "b" 1}}{{sprig_plural "a" "b" 0}} {{sprig_default 1}} {{sprig_coalesce 0}})x",
     R"x(true false true false ab 1 <no value>)x"},
    {R"x({{sprig_abbrev 5 "hello world"}} {{sprig_abbrev 3 "hello"}} {{sprig_abbrev 5 "hello"}} {{sprig_trimall "-" "-a-"}} {{sprig_substr -1 2 "abc"}} {{sprig_substr 1 -1 "abc"}} {{sprig_trunc -9 "abc"}} {{sprig_splitn "," 2 "a,b,c"}} {{sprig_splitn "," 0 "a"}} {{sprig_splitn "," -1 "a,b"}})x", R"x(he... hello hello a ab bc abc map[_0:a _1:b,c] map[] map[_0:a _1:b])x"},
    {R"x({{range sprig_list "" "/" "a/b/" "/a/../../b.c" "a//./b.tar.gz" ".x/y" "../a/.."}}{{sprig_base .}},{{sprig_dir .}},{{sprig_clean .}},{{sprig_ext .}},{{sprig_isAbs .}};{{end}})x",
     R"x(.,.,.,,false;/,/,/,,true;b,a/b,a/b,,false;b.c,/,/b.c,.c,true;b.tar.gz,a,a/b.tar.gz,.gz,false;y,.x,.x/y,,false;..,../a,..,.,false;)x"},
    {R"x({{sprig_osBase "a/b.c"}} {{sprig_osDir "a/b.c"}} {{sprig_osExt "a/b.c"}} {{sprig_osClean "a//b"}} {{sprig_osIsAbs "a"}})x",
     R"x(b.c a .c a/b false)x"},
    {R"x({{sprig_b32enc "hello!"}} {{sprig_b32dec "NBSWY3DPEE======"}} {{sprig_b64dec "YQ==\n"}} {{sprig_b64dec "Y*=="}} {{sprig_b32dec "NB*WY3DP"}} {{base64URLEncode "a"}})x",
     R"x(NBSWY3DPEE====== hello! a illegal base64 data at input byte 1 illegal base32 data at input byte 2 YQ==)x"},
    {R"x({{sprig_join "," (sprig_list 1 nil "a")}} {{sprig_join "," 5}} {{sprig_join "," nil}}|{{sprig_toStrings 1}} {{sprig_sortAlpha "a"}} {{sprig_sortAlpha (sprig_list 10 9)}} {{sprig_toString nil}} {{sprig_quote 1 nil "a"}} {{sprig_cat 1 nil (sprig_list 2)}})x",
     R"x(1,a 5 |[1] [a] [10 9] <nil> "1" "a" 1 [2])x"},
    {R"x({{$l := sprig_tuple 1 2 3}}{{sprig_chunk 2 $l}} {{sprig_push $l 4}} {{sprig_mustPrepend $l 0}} {{sprig_mustFirst $l}} {{sprig_mustLast $l}} {{sprig_mustRest $l}} {{sprig_mustInitial $l}} {{sprig_mustReverse $l}} {{sprig_mustWithout $l 2}} {{sprig_mustHas 2 $l}} {{sprig_mustSlice $l 1}} {{sprig_mustCompact $l}} {{sprig_mustChunk 5 $l}} {{sprig_mustAppend $l 4}} {{sprig_mustPush $l 4}})x",
     R"x([[1 2] [3]] [1 2 3 4] [0 1 2 3] 1 3 [2 3] [1 2] [3 2 1] [1 3] true [2 3] [1 2 3] [[1 2 3]] [1 2 3 4] [1 2 3 4])x"},
    {R"x({{$e := sprig_list}}{{sprig_rest $e}} {{sprig_rest $e | toJSON}} {{sprig_first $e}} {{sprig_slice $e 1}} {{sprig_concat $e | toJSON}} {{sprig_uniq $e | toJSON}} {{sprig_has 1 nil}} {{sprig_mustUniq (sprig_list 1 1.0 "1" 1)}} {{sprig_has 1.0 (sprig_list 1)}})x",
     R"x([] null <no value> <no value> null [] false [1 1 1] false)x"},
    {R"x({{sprig_fromJson "x"}} {{sprig_fromJson ""}} {{sprig_mustFromJson "[1]" | sprig_mustToJson}} {{sprig_mustToRawJson "<"}} {{sprig_mustToPrettyJson (sprig_list 1 (sprig_list) (sprig_dict))}} {{sprig_mustMerge (sprig_dict) (sprig_dict 1 2)}} {{sprig_mustMergeOverwrite (sprig_dict 1 1) (sprig_dict 1 2)}} {{sprig_mustDeepCopy 1}})x",
     "<no value> <no value> [1] \"<\" [\n  1,\n  [],\n  {}\n] map[1:2] map[1:2] 1"},
    {R"x({{toJSON (sprig_list "\b\f\x01\x7f\u0085\u2028<\xff" 0.00001 1e-7 1e20 1e21 2.0 nil)}} {{toUnescapedJSON "<\u2028"}})x",
     "[\"\\b\\f\\u0001\177\u0085\\u2028\\u003c\\ufffd\",0.00001,1e-7,100000000000000000000,1e+21,2,null] "
     "\"<\\u2028\""},
    {R"x({{sprig_regexMatch "(" "a"}} {{sprig_mustRegexMatch "a" "a"}} {{sprig_regexFindAll "x" "a" -1 | toJSON}} {{sprig_mustRegexFindAll "a" "aaa" 2}} {{sprig_mustRegexFind "a+" "baa"}} {{sprig_mustRegexReplaceAll "(a)" "a" "$1$1"}} {{sprig_regexReplaceAllLiteral "(a)" "bab" "$1"}} {{sprig_mustRegexReplaceAllLiteral "a" "a" "b"}} {{sprig_regexQuoteMeta "a.b-c[1]$ é"}})x",
     R"x(false true null [a a] aa aa b$1b b a\.b-c\[1\]\$ é)x"},
    {R"x({{sprig_regexSplit ",+" ",a,,b," -1 | toJSON}} {{sprig_regexSplit "," "a,b,c" 2 | toJSON}} {{sprig_regexSplit "" "abc" -1 | toJSON}} {{sprig_mustRegexSplit "x*" "axbc" -1 | toJSON}} {{sprig_regexSplit "," "" -1 | toJSON}} {{sprig_regexSplit "," "a" 0 | toJSON}})x",
     R"x(["","a","b",""] ["a","b,c"] ["a","b","c"] ["a","b","c"] [""] null)x"},
    {R"x({{sprig_kindOf "a"}} {{sprig_kindOf 1}} {{sprig_kindOf (parseJSON "1")}} {{sprig_kindOf nil}} {{sprig_kindOf true}} {{sprig_kindIs "map" (sprig_dict)}} {{sprig_kindIs "slice" (split "," "a")}} {{sprig_duration "95"}} {{sprig_duration "x"}})x",
     R"x(string int float64 invalid bool true true 1m35s 0s)x"},
    {R"x({{contains 1 (sprig_dict "a" 1)}} {{contains true (sprig_list true)}} {{contains "b" "abc"}} {{in nil 1}} {{containsAny (sprig_list) (sprig_list 1)}} {{containsAll (sprig_list) (sprig_list 1)}})x",
     R"x(false false true false false true)x"},
    {R"x({{explodeMap (sprig_dict "a/" 1 "b//c" 2 "/d" 3) | toJSON}} {{indent 2 "a\n\nb"}}|{{sprig_indent 1 "a\n"}}|{{range loop "1" "3"}}{{.}}{{end}})x",
     "{\"\":{\"d\":3},\"a\":{},\"b\":{\"\":{\"c\":2}}}   a\n\n  b| a\n |12"},
    {R"x({{toYAML (sprig_dict "a10" "1:20" "a2" "2001-02-03" "B" "1_000" "_" "0b1" "c" ".inf" "d" "" "e" "a: b" "f" "x\ny\n" "g" 1.5 "h" nil "i" (sprig_list 1 (sprig_dict) (sprig_list "-")) "j" "+1" "k" "yEs" "l" "1e3" "m" "2001-02-03T04:05:06Z" "n" "10.0.0.1:80" "o" "8080:80" "10" 1 "9" 1)}})x",
     "_: \"0b1\"\n\"9\": 1\n\"10\": 1\nB: \"1_000\"\na2: \"2001-02-03\"\na10: \"1:20\"\nc: \".inf\"\nd: "
     "\"\"\ne: 'a: b'\nf: |\n  x\n  y\ng: 1.5\nh: null\ni:\n- 1\n- {}\n- - '-'\nj: \"+1\"\nk: yEs\nl: "
     "\"1e3\"\nm: \"2001-02-03T04:05:06Z\"\n\"n\": 10.0.0.1:80\no: 8080:80"},
    {R"x({{toYAML "a"}}|{{toYAML 1}}|{{toYAML nil}}|{{toYAML (sprig_repeat 25 "word " | trimSpace | sprig_list)}})x",
     "a|1|null|- word word word word word word word word word word word word word word word word\n  word "
     "word word word word word word word word"},
    {R"x({{parseYAML "a: [1_000, 0b11, +1, -0x10, 010, 1.0, yEs, Yes, ~, 2001-02-03, '1', 1:20]"}} {{index (parseYAML "1: x") 1}})x",
     R"x(map[a:[1000 3 1 -16 8 1 yEs true <nil> 2001-02-03 1 1:20]] x)x"},
    {R"x({{range $i, $e := sprig_list 1 2}}{{$i}}{{end}} {{eq nil nil}} {{eq "a" nil}} {{lt 1 2}} {{len (sprig_dict)}} {{1_000}} {{'\n'}} {{not nil}} {{and 1 2 | print}})x",
     R"x(01 true false true 0 1000 10 true 2)x"},
    {R"x({{timestamp "x.000|.000000|,000000000|002|__2|Z07|-07|-070000|Z07:00:00|pm|Janet|Month|_2006" | regexReplaceAll "[0-9 ]" "d" | regexReplaceAll "[ap]m" "m"}} {{timestamp "05.000" | eq (timestamp "05.") }} {{timestamp ".0001" | len}})x",
     R"x(x.ddd|.dddddd|,ddddddddd|ddd|ddd|Z|+dd|+dddddd|Z|m|Janet|Month|_dddd false 5)x"},
    {R"x({{with nomadVar "nomad/jobs"}}{{.Parent.Path}} {{.Parent.Namespace}} {{.Parent.Items.a}} {{.Parent.Metadata}} {{.Metadata}} {{.a.String}} {{.a.Key}} {{.a.Metadata.Path}} {{.a.Parent.Path}} {{.ItemsMap | toJSON}} {{.Tuples}} {{.Tuples | toJSON}} {{.Values}} {{.}} {{len .}} [{{.gone}}]{{end}})x",
     R"x(nomad/jobs default 1 nomad/jobs nomad/jobs 1 a nomad/jobs nomad/jobs {"a":"1","empty":""} [{a 1} {empty }] [{"K":"a","V":"1"},{"K":"empty","V":""}] [1 ] map[a:1 empty:] 2 [])x"},
    {R"x({{with nomadVar "nomad/jobs"}}{{toYAML .}}|{{toTOML .ItemsMap}}|{{printf "%s %q %v" .a .a .a}}|{{sprig_quote .a}}{{end}})x",
     "a:\n  key: a\n  value: \"1\"\nempty:\n  key: empty\n  value: \"\"|a = \"1\"\nempty = \"\"|1 \"1\" "
     "1|\"1\""},
    {R"x({{with nomadVar "nomad/jobs"}}{{toJSON .Metadata | regexReplaceAll "[0-9]+" "d"}} {{print .Metadata.CreateTime | regexReplaceAll "[0-9]+" "d"}} {{with .Metadata.ModifyTime.Time}}{{.Format "2006" | len}} {{gt .Unix 0}} {{.UTC.Year | print | len}} {{toJSON . | regexReplaceAll "[0-9]+" "d"}} {{sprig_unixEpoch . | len}} {{.IsZero}}{{end}}{{end}})x",
     R"x({"Namespace":"default","Path":"nomad/jobs","CreateIndex":d,"ModifyIndex":d,"CreateTime":d,"ModifyTime":d} d-d-d d:d:d.d +d UTC 4 true 4 "d-d-dTd:d:d.dZ" 10 false)x"},
});

}  // namespace

TEST_CASE("templates render as they do in Nomad") {
  const Value variable =
      parse_json(R"({"Namespace": "default", "Path": "nomad/jobs", "CreateIndex": 9, "ModifyIndex": 9,
    "CreateTime": 1700000000500000000, "ModifyTime": 1700000000500000000, "Items": {"a": "1", "empty": ""}})");
  const Functions functions = {{"nomadVar", [&](const Call&) { return variable_items(variable); }}};
  for (const auto& [text, output] : seen_in_nomad) {
    CAPTURE(text);
    std::string rendered;
    CHECK_NOTHROW(rendered = Template(text, {.function_names = {"nomadVar"}}).render({}, functions));
    CHECK(rendered == output);
  }
}

}  // namespace orch::tmpl
